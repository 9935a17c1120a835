//! Line icons on a grid of 24.

use maud::{Markup, html};

/// For a section of the page, or a kind of entity.
fn outline(name: &str) -> &'static str {
    match name {
        "Knowledge" => {
            "M8 6a2.5 2.5 0 1 0 0 .1M20.5 10a2.5 2.5 0 1 0 0 .1M12 18.5a2.5 2.5 0 1 0 0 .1M8 7l7.5 2.2M6.3 8.4l2.4 7.7M16.2 11.8l-4.9 4.9"
        }
        "Home" | "area" => "M4 11l8-7 8 7v9h-5v-6H9v6H4z",
        "floor" => "M3 8l9-4 9 4-9 4zM3 12l9 4 9-4M3 16l9 4 9-4",
        "Contacts" | "contact" => "M16 8a4 4 0 1 0 0 .1M4 21c0-4 3.5-6 8-6s8 2 8 6",
        "Memory" => "M6 3h12v18l-6-4.5L6 21z",
        "Connectors" => "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
        "Settings" | "helper" | "number" => {
            "M4 7h9M17 7h3M4 17h3M11 17h9M17 7a2 2 0 1 0 0 .1M11 17a2 2 0 1 0 0 .1"
        }
        "light" => "M9 17c0-3-3-3.5-3-8a6 6 0 0 1 12 0c0 4.5-3 5-3 8zM10 21h4",
        "switch" => "M12 3v8M7 6.5a8 8 0 1 0 10 0",
        "sensor" | "binary_sensor" => "M3 12h4l3-7 4 14 3-7h4",
        "climate" => "M10 14V5a2 2 0 0 1 4 0v9a4 4 0 1 1-4 0z",
        "cover" => "M3 4h18M5 4v16h14V4M5 8h14M5 12h14",
        "lock" => "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
        "device" => "M7 7h10v10H7zM10 3v4M14 3v4M10 17v4M14 17v4M3 10h4M3 14h4M17 10h4M17 14h4",
        "event" | "alert" => "M5 17c1.5-2 1.5-4 1.5-7a5.5 5.5 0 0 1 11 0c0 3 0 5 1.5 7zM10 21h4",
        "task" | "issue" | "pull_request" => "M4 4h16v16H4zM8 12l3 3 5-6",
        "calendar" | "calendar_event" => "M4 6h16v14H4zM4 10h16M8 3v4M16 3v4",
        "vehicle" | "policy" | "subscription" | "holding" => "M6 3h8l4 4v14H6zM9 12h6M9 16h6",
        _ => "M12 3l8 4.5v9L12 21l-8-4.5v-9z",
    }
}

pub fn icon(name: &str) -> Markup {
    html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(outline(name)) {} } }
}

pub fn logo() -> Markup {
    html! { img.logo src="/knowledge/assets/icon.svg" alt="" width="28" height="28"; }
}
