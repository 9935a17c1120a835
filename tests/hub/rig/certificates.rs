use tempfile::TempDir;

use super::process::program;

/// Certificates as people make them at home with OpenSSL, each as `<name>.pem` and `<name>.key`:
/// `ca`; `server` and `client`, which it signed; `nameless`, which it signed for a common name
/// only; and `self`, which signed itself.
pub struct Certificates(TempDir);

impl Certificates {
    pub fn make() -> Certificates {
        let made = Certificates(tempfile::tempdir().unwrap());
        let key = |name| {
            format!(
                "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN={name} -keyout {name}.key"
            )
        };
        for name in ["ca", "self"] {
            made.openssl(&format!("req -x509 -days 2 {} -out {name}.pem", key(name)));
        }
        std::fs::write(made.path("names"), "subjectAltName=IP:127.0.0.1\n").unwrap();
        for (name, more) in
            [("server", "-extfile names"), ("client", "-extfile names"), ("nameless", "")]
        {
            made.openssl(&format!("req {} -out {name}.csr", key(name)));
            made.openssl(&format!("x509 -req -days 2 -in {name}.csr -CA ca.pem -CAkey ca.key -CAcreateserial -out {name}.pem {more}"));
        }
        made
    }

    pub fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    /// As OpenSSL prints it, label and colons included.
    pub fn fingerprint(&self, name: &str) -> String {
        self.openssl(&format!("x509 -in {name}.pem -noout -fingerprint -sha256")).trim().into()
    }

    fn openssl(&self, arguments: &str) -> String {
        let output = program("openssl")
            .args(arguments.split_whitespace())
            .current_dir(&self.0)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}
