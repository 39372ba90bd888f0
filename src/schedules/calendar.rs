//! The times of a cron expression in a time zone.

use chrono::{DateTime, TimeDelta, Utc};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use jobdeck_model::text::quoted;
use jobdeck_model::{Error, Result, limits};

use super::zones;

/// A cron expression in a time zone. When the clocks change, a fixed time of day still comes once each day, and an
/// interval keeps its pace.
#[derive(Debug, Clone)]
pub struct Calendar {
    cron: Cron,
    zone: TimeZone,
}

impl Calendar {
    /// Fails on an expression that is malformed or never comes, and on an unknown zone.
    pub fn new(cron: &str, time_zone: &str) -> Result<Self> {
        let zone = zones::find(&time_zone.trim().replace(' ', "_")).ok_or_else(|| {
            Error::invalid(format!(
                "{} is not a time zone; use a name such as Europe/London",
                quoted(time_zone)
            ))
            .within("timeZone")
        })?;
        let refuse = |cause: String| Error::invalid(format!("{} {cause}", quoted(cron))).within("cron");
        if cron.len() > limits::NAME_BYTES {
            return Err(refuse("is too long".to_owned()));
        }
        // "Sloppy" is the `5/15` of Quartz and of many cloud schedulers, which means `5-59/15`.
        let parser =
            CronParser::builder().sloppy_ranges(true).fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let parsed = parser.parse(cron.trim()).map_err(|error| {
            refuse(format!("is not a cron expression such as \"30 2 * * MON-FRI\": {error}"))
        })?;
        let calendar = Self { cron: parsed, zone };
        calendar
            .after(DateTime::UNIX_EPOCH)
            .ok_or_else(|| refuse("names a day that never comes".to_owned()))?;
        Ok(calendar)
    }

    /// The zone's name, as IANA spells it.
    pub fn time_zone(&self) -> &str {
        self.zone.iana_name().unwrap_or_default()
    }

    /// The times in English.
    pub fn description(&self) -> String {
        let mut cron = self.cron.clone();
        let fields = &mut cron.pattern;
        // A step that does not divide its field starts again early: `*/45` is not every 45 minutes. Without a step,
        // the field is described by its values.
        for field in [&mut fields.seconds, &mut fields.minutes, &mut fields.hours, &mut fields.months] {
            let values = field.values();
            if values.get(1).is_some_and(|second| (field.max - field.min + 1) % (second - values[0]) != 0) {
                field.step = 1;
            }
        }
        cron.describe().trim_end_matches('.').to_owned()
    }

    /// The first three times after `now`.
    pub fn upcoming(&self, now: DateTime<Utc>) -> Vec<DateTime<Utc>> {
        std::iter::successors(self.after(now), |time| self.after(*time)).take(3).collect()
    }

    pub(super) fn after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let second = Timestamp::from_second(time.timestamp()).ok()?.to_zoned_datetime(self.zone.clone());
        DateTime::from_timestamp(
            self.cron.find_next_occurrence(&second, false).ok()?.timestamp().as_second(),
            0,
        )
    }

    /// The last time that is not after `limit`, given one that is known to be no later.
    pub(super) fn last_until(&self, known: DateTime<Utc>, limit: DateTime<Utc>) -> DateTime<Utc> {
        // A binary search agrees with `after` at a change of the clocks, and is quick after a long outage.
        let (mut last, mut none_after) = (known, limit);
        while none_after - last >= TimeDelta::seconds(1) {
            let middle = last + (none_after - last) / 2;
            match self.after(middle).filter(|next| *next <= limit) {
                Some(next) => last = next,
                None => none_after = middle,
            }
        }
        last
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(cron: &str, from: &str, count: usize) -> Vec<DateTime<Utc>> {
        let calendar = Calendar::new(cron, " europe/london ").unwrap();
        std::iter::successors(calendar.after(from.parse().unwrap()), |time| calendar.after(*time))
            .take(count)
            .collect()
    }

    /// A day before each of London's changes in 2027.
    const EVES: [&str; 2] = ["2027-03-26T12:00:00.250Z", "2027-10-29T12:00:00.250Z"];

    #[test]
    fn a_minutely_schedule_has_no_gap_when_the_clocks_change() {
        for eve in EVES {
            let times = times("* * * * *", eve, 3 * 24 * 60);
            assert_eq!(times.len(), 3 * 24 * 60);
            assert!(times.windows(2).all(|pair| pair[1] - pair[0] == TimeDelta::minutes(1)));
        }
    }

    #[test]
    fn a_daily_schedule_runs_once_on_the_days_that_skip_or_repeat_its_time() {
        let shown = |eve| {
            times("30 1 * * *", eve, 3)
                .iter()
                .map(|time| time.format("%d %R").to_string())
                .collect::<Vec<_>>()
        };
        assert_eq!(shown(EVES[0]), ["27 01:30", "28 01:00", "29 00:30"]);
        assert_eq!(shown(EVES[1]), ["30 00:30", "31 00:30", "01 01:30"]);
        // Also for a server that starts between the two 01:30s.
        assert_eq!(
            times("30 1 * * *", "2027-10-31T01:10:00Z", 1)[0].to_rfc3339(),
            "2027-11-01T01:30:00+00:00"
        );
    }

    #[test]
    fn the_last_time_of_an_outage_is_found() {
        for cron in ["* * * * * *", "*/7 * * * *", "30 1 * * *"] {
            let (calendar, times) =
                (Calendar::new(cron, "Europe/London").unwrap(), times(cron, EVES[1], 400));
            for late in [0, 999].map(TimeDelta::milliseconds) {
                assert_eq!(calendar.last_until(times[0], times[399] + late), times[399], "{cron}");
            }
        }
    }

    #[test]
    fn vancouver_keeps_summer_time_in_winter() {
        let calendar = Calendar::new("0 9 15 1 *", "america/vancouver").unwrap();
        let next = calendar.after("2027-01-01T00:00:00Z".parse().unwrap()).unwrap();
        assert_eq!(
            (calendar.time_zone(), &*next.to_rfc3339()),
            ("America/Vancouver", "2027-01-15T16:00:00+00:00")
        );
    }

    #[test]
    fn a_step_from_a_start_means_the_rest_of_the_field() {
        for (short, long) in [
            ("5/15 * * * *", "5-59/15 * * * *"),
            ("0 0/3 * * *", "0 */3 * * *"),
            ("0 0/2 * 1/1 * ? *", "*/2 * * * *"),
        ] {
            for eve in EVES {
                assert_eq!(times(short, eve, 1500), times(long, eve, 1500), "{short}");
            }
        }
    }

    #[test]
    fn a_description_promises_no_run_that_will_not_come() {
        let described = ["*/45 * * * *", "*/15 * * * *", "0 */7 * * *", "0 0 1 */5 *", "0 9 1 * MON"]
            .map(|cron| Calendar::new(cron, "UTC").unwrap().description());
        let expected = [
            "At minute 0 and 45 past every hour",
            "At every 15 minutes",
            "At minute 0, of hour 0, 7, 14, and 21",
            "At 00:00, on day 1, in January, June, and November",
            "At 09:00, on day 1 or Monday",
        ];
        assert_eq!(described, expected);
    }

    #[test]
    fn faults_name_their_field() {
        for (cron, zone, field) in
            [("61 * * * *", "UTC", "cron"), ("0 0 30 2 *", "UTC", "cron"), ("@daily", "Mars", "timeZone")]
        {
            assert_eq!(Calendar::new(cron, zone).unwrap_err().field(), Some(field), "{cron}");
        }
    }
}
