//! How often a date comes round.

use std::str::FromStr;

use chrono::{Datelike, Days, Months, NaiveDate};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Recurrence {
    Days(u32),
    Months(u32),
}

impl FromStr for Recurrence {
    type Err = String;

    fn from_str(text: &str) -> Result<Recurrence, String> {
        let text = text.trim().to_lowercase();
        let digits = text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
        let count = if digits == 0 { Some(1) } else { text[..digits].parse().ok() };
        let read = count.filter(|count| (1..1_000).contains(count)).and_then(|count: u32| {
            Some(match (digits, text[digits..].trim()) {
                (0, "daily") | (1.., "d" | "day" | "days") => Recurrence::Days(count),
                (0, "weekly") | (1.., "w" | "week" | "weeks") => Recurrence::Days(7 * count),
                (0, "monthly") | (1.., "mo" | "month" | "months") => Recurrence::Months(count),
                (0, "quarterly") => Recurrence::Months(3),
                (0, "yearly" | "annually") | (1.., "y" | "year" | "years") => {
                    Recurrence::Months(12 * count)
                }
                _ => return None,
            })
        });
        read.ok_or_else(|| {
            "must be weekly, monthly, quarterly, yearly, or such as 10d, 6mo or 2y".into()
        })
    }
}

impl Recurrence {
    /// Each is counted from the first, so the 31st is the 28th in February and the 31st again in March.
    fn nth(self, first: NaiveDate, number: u32) -> Option<NaiveDate> {
        match self {
            Recurrence::Days(days) => {
                first.checked_add_days(Days::new(u64::from(days) * u64::from(number)))
            }
            Recurrence::Months(months) => {
                first.checked_add_months(Months::new(months.checked_mul(number)?))
            }
        }
    }

    /// The last occurrence before a day, and the first from that day on.
    pub fn around(self, first: NaiveDate, day: NaiveDate) -> [Option<NaiveDate>; 2] {
        let periods = match self {
            Recurrence::Days(days) => (day - first).num_days() / i64::from(days),
            Recurrence::Months(months) => {
                let month_of =
                    |date: NaiveDate| i64::from(date.year()) * 12 + i64::from(date.month());
                (month_of(day) - month_of(first)) / i64::from(months)
            }
        };
        let near = u32::try_from(periods - 1).unwrap_or(0);
        let dates = || (near..near + 3).filter_map(|number| self.nth(first, number));
        [dates().rfind(|date| *date < day), dates().find(|date| *date >= day)]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn day(text: &str) -> NaiveDate {
        text.parse().unwrap()
    }

    #[test]
    fn the_end_of_a_month_does_not_drift() {
        let around = |every: &str, first, today| {
            every.parse::<Recurrence>().unwrap().around(day(first), day(today)).map(Option::unwrap)
        };
        assert_eq!(
            around("monthly", "2027-01-31", "2027-03-01"),
            ["2027-02-28", "2027-03-31"].map(day)
        );
        assert_eq!(
            around("1 Year", "2024-02-29", "2027-03-01"),
            ["2027-02-28", "2028-02-29"].map(day)
        );
        for text in ["", "0d", "1m", "d", "2 weekly", "99999999999y", "-1d"] {
            assert!(text.parse::<Recurrence>().is_err(), "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_neighbours_of_a_day_are_those_that_counting_finds(
            (first, today) in (0..1_500_u64, 0..3_000_u64),
            every in prop_oneof![(1..40_u32).prop_map(Recurrence::Days), (1..25_u32).prop_map(Recurrence::Months)],
        ) {
            let [first, today] = [first, today].map(|days| day("2023-01-01") + Days::new(days));
            let all = (0..).map(|number| every.nth(first, number).unwrap());
            let expected = [all.clone().take_while(|it| *it < today).last(), all.clone().find(|it| *it >= today)];
            prop_assert_eq!(every.around(first, today), expected);
        }
    }
}
