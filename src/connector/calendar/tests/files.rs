use proptest::prelude::*;

use super::{Berlin, calendar, first, in_2027, lines, reports, series, stored};
use crate::model::calendar::Wall;
use crate::space::calendar::{Rule, TooMuchWork, Work};

const EVENT: &str = "UID:a|DTSTART;TZID=Europe/Berlin:20270201T100000|RRULE:FREQ=WEEKLY;BYDAY=MO|\
    SUMMARY:Müll\\, Glas\\; Öl|DESCRIPTION:Eins\\nZwei \\\\ drei: vier|EXDATE:20270208T090000Z|\
    EXDATE:20270215T090000Z|ATTENDEE;CN=\"Berg: Ivo\":mailto:ivo@example.com|\
    ATTENDEE;PARTSTAT=DECLINED:mailto:ada@example.com|ATTENDEE;CUTYPE=ROOM:mailto:hall@example.com|\
    BEGIN:VALARM|DESCRIPTION:Reminder|DURATION:PT5M|END:VALARM";

#[test]
fn a_file_as_it_is_served_reads_as_the_clean_one() {
    let clean = calendar(&[EVENT]);
    let expected = stored(&clean).unwrap();
    assert_eq!(&*expected[0].main.summary, "Müll, Glas; Öl");
    assert_eq!(expected[0].main.description.as_deref(), Some("Eins\nZwei \\ drei: vier"));
    let people = expected[0].main.participants.iter();
    let people: Vec<_> = people.map(|it| (it.name.as_deref(), it.response.as_deref())).collect();
    assert_eq!(people, [(None, Some("declined")), (Some("Berg: Ivo"), Some("needs-action"))]);

    let fold = |line: &str| line.as_bytes().chunks(1).collect::<Vec<_>>().join(&b"\r\n\t"[..]);
    let names =
        ["BEGIN", "END:", "VEVENT", "DTSTART", "TZID", "RRULE", "SUMMARY", "DECLINED", "CN"];
    let swap = |a: &str, b: &str| clean.replace(a, "\0").replace(b, a).replace('\0', b);
    let variants: [Vec<u8>; _] = [
        format!("\u{feff}{clean}").into(),
        format!("\r\n  {clean}<!-- cached -->\0").into(),
        clean.replace("\r\n", "\n").trim_end().into(),
        clean.replace("\r\n", "\r").into(),
        clean.replace("\r\n", " \r\r\n\r\n").into(),
        clean.replace("\\n", "\r\nZ").replace("ZZwei", "Zwei").into(),
        clean.replace("UID:a", "DTSTAMP:20270101T000000Z\r\nX-ANY;A=b:c\r\nUID:a").into(),
        swap("20270208", "20270215").into(),
        clean.repeat(2).into(),
        names.iter().fold(clean.clone(), |it, name| it.replace(name, &name.to_lowercase())).into(),
        clean.lines().map(fold).collect::<Vec<_>>().join(&b"\r\n"[..]),
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for variant in variants {
        assert_eq!(stored(&variant).unwrap(), expected, "{}", String::from_utf8_lossy(&variant));
    }
}

#[test]
fn events_are_told_apart_without_a_uid_of_their_own() {
    for uid in ["X-NO:uid", "UID:", "UID:same"] {
        let events = [("0201", "Glass"), ("0201", "Paper"), ("0301", "Glass"), ("0301", "Glass")]
            .map(|(day, what)| format!("{uid}|DTSTART:2027{day}|SUMMARY:{what}"));
        let all = in_2027(&events.each_ref().map(String::as_str));
        let mut all: Vec<_> = all.split(", ").collect();
        all.sort_unstable();
        assert_eq!(all, ["02-01+1 Glass", "02-01+1 Paper", "03-01+1 Glass"]);
    }
    assert_eq!(
        in_2027(&["UID:a|DTSTART:20270301|SEQUENCE:1", "UID:a|DTSTART:20270201"]),
        "03-01+1"
    );
}

#[test]
fn a_fault_names_its_line() {
    let faults = [
        ("EXDATE:20270230T100000", "expected a date"),
        ("DTEND:2027-02-01", "expected a date"),
        ("DTEND:20270201T250000Z", "expected a date"),
        ("DTEND:20270101T000000Z", "this is before the start"),
        ("DTEND;TZID=Mars/Olympus:20270202T100000", "the time zone \"Mars/Olympus\" is unknown"),
        ("DTEND;TZID=\"(UTC+05:30) Elsewhere\":20270202T100000", "is unknown"),
        ("DURATION:P1M", "expected a length"),
        ("DURATION:PT99999999999999H", "expected a length"),
        ("RRULE:FREQ=SOMETIMES", "SOMETIMES"),
        ("RRULE:FREQ=DAILY;INTERVAL=0", "INTERVAL must be"),
        ("RRULE:FREQ=DAILY;UNTIL=soon", "expected a date"),
        ("RRULE:FREQ=WEEKLY;BYDAY=€", "a character that no rule has"),
        ("RRULE:FREQ=SECONDLY;COUNT=2000000000", "COUNT is over the limit"),
        ("RRULE:RSCALE=HEBREW;FREQ=YEARLY", "RSCALE"),
        ("EXRULE:FREQ=DAILY", "not supported"),
        ("Fatal error on line 7", "not a property"),
        ("BEGIN:VEVENT", "the VEVENT of line 2 has not ended"),
        ("END:VCALENDAR", "the VEVENT of line 2 has not ended"),
    ];
    for (line, expected) in faults {
        let event = format!("SUMMARY:Fol| ded|DTSTART:20270201T100000Z|{line}");
        let fault = stored(calendar(&[&event])).unwrap_err().to_string();
        assert!(fault.starts_with("line 6: ") && fault.contains(expected), "{fault}");
    }
    let fault = |feed: &[u8]| stored(feed).unwrap_err().to_string();
    assert!(fault(calendar(&["UID:a"]).as_bytes()).starts_with("line 2: this has no DTSTART"));
    assert!(fault(b"BEGIN:VCALENDAR\nNAME:M\xfcll").starts_with("line 2: this is not UTF-8"));
    assert!(fault(b"").starts_with("line 1: this is empty"));
}

#[test]
fn a_file_that_is_cut_anywhere_is_refused() {
    let whole = calendar(&[EVENT, "DTSTART:20270301"]);
    for length in 0..whole.trim_end().len() {
        let fault = stored(&whole.as_bytes()[..length]).unwrap_err().to_string();
        assert!(fault.starts_with("line "), "{fault}");
    }
}

#[test]
fn what_a_feed_says_once_is_not_multiplied_without_bound() {
    let fault = |shared: &str, each: &str| {
        let events = Vec::from_iter((0..500).map(|uid| format!("UID:{uid}|{each}")));
        let feed = calendar(&Vec::from_iter(events.iter().map(String::as_str).chain([shared])));
        let read = series::read(&lines::read(feed.as_bytes(), None, &[]).unwrap(), None, Berlin);
        reports::of("Home", &read.unwrap().series, feed.len()).err().unwrap().to_string()
    };
    let zone = format!(
        "BEGIN:VTIMEZONE|TZID:Own|BEGIN:STANDARD|DTSTART:19700101T000000|TZOFFSETFROM:+0100|\
         TZOFFSETTO:+0100|RDATE:{}|END:STANDARD|END:VTIMEZONE",
        "19800101T000000,".repeat(4_000)
    );
    let repeats = "DTSTART;TZID=Own:20270201T100000|RRULE:FREQ=DAILY";
    assert!(fault(&zone, repeats).contains("the events are over"));
    let named = format!("DTSTART:20270201|ATTENDEE;CN={}:mailto:a@example.com", "a".repeat(99_999));
    let invited = "DTSTART:20270201|ATTENDEE:mailto:a@example.com";
    assert!(fault(&named, invited).contains("the events are over"));

    let dates = format!("DTSTART:20270201|EXDATE;X-PAD={}:20270202", "a".repeat(600));
    let fault = stored(calendar(&[&dates])).unwrap_err().to_string();
    assert!(fault.starts_with("line 4: the parameters are over the limit"), "{fault}");

    let rule = format!("FREQ=DAILY;BYDAY=MO{}", ",MO".repeat(6_000_000));
    let error = Rule::new(&rule, Wall::default(), &Work::default()).err().unwrap();
    assert!(error.is::<TooMuchWork>(), "{error}");
}

proptest! {
    #[test]
    fn extreme_dates_and_rules_cause_no_panic(
        start in "(0000|0001|1969|9999)(0101|1231)(T000000Z?|T235960)?",
        length in "DURATION:P(0D|65535D|T1193046H|65535DT1193046H)|DTEND:99991231(T235959Z)?",
        rule in "(YEAR|MONTH|WEEK|DAI|HOUR|SECOND)LY(;INTERVAL=(2|65535))?(;COUNT=3)?\
                 (;BY(DAY=(-53|53|-5|)SU|WEEKNO=-?53|YEARDAY=-?366|MONTHDAY=-31|SETPOS=-?1))?",
        moved in "(0000|9999)(0101|1231)(T120000)?",
        year in "0000|2027|9999",
    ) {
        let main = format!("UID:a|DTSTART:{start}|{length}|RRULE:FREQ={rule}");
        let onwards = format!("UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE:20270101|DTSTART:{moved}");
        match first(3, &[&main, &onwards], &format!("{year}-01-01"), &format!("{year}-12-31")) {
            Ok(found) => prop_assert!(found.len() <= 3),
            Err(error) if error.is::<TooMuchWork>() => {}
            Err(error) => prop_assert!(error.to_string().starts_with("line "), "{}", error),
        }
    }
}

#[test]
fn a_long_event_that_repeats_every_second_is_too_much_work() {
    let main = "UID:a|DTSTART:00000101|DURATION:P65535D|RRULE:FREQ=SECONDLY";
    let onwards = "UID:a|RECURRENCE-ID;RANGE=THISANDFUTURE:20270101|DTSTART:00000101";
    let error = first(3, &[main, onwards], "2027-01-01", "2027-12-31").unwrap_err();
    assert!(error.is::<TooMuchWork>(), "{error}");
}
