//! A cron schedule in a time zone.

use std::str::FromStr;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::invalid;
use crate::api;
use crate::model::reason::Note;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// The cron fields and the zone, as written.
    pub text: String,
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    /// The error names the mistake and its fix.
    pub(super) fn parse(fields: &str, zone: Option<&str>) -> Result<Schedule, String> {
        let zone = zone.filter(|zone| !zone.is_empty()).unwrap_or("UTC");
        Ok(Schedule {
            text: format!("{fields} {zone}"),
            cron: Cron::from_str(fields).map_err(|error| {
                format!("schedule {fields:?} is not cron ({error}); write five fields, such as \"0 2 * * *\"")
            })?,
            zone: TimeZone::get(zone)
                .map_err(|_| format!("timeZone {zone:?} is unknown; use a name such as Europe/Paris"))?,
        })
    }

    /// `None` if backups are only made on demand.
    pub(super) fn of_backups(written: &api::Backup) -> Option<Result<Schedule, Note>> {
        let fields = written.schedule.as_deref().filter(|fields| !fields.is_empty())?;
        let checked =
            Schedule::parse(fields, written.time_zone.as_deref()).and_then(|schedule| {
                match schedule.first_after(Timestamp::UNIX_EPOCH) {
                    Some(_) => Ok(schedule),
                    None => Err(format!("schedule {fields:?} names no day that exists; mend it")),
                }
            });
        Some(
            checked
                .map_err(|what| invalid(format!("spec.backup: {what}. No backup is scheduled until then."))),
        )
    }

    pub fn first_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = self
            .cron
            .find_next_occurrence(&time.to_zoned(self.zone.clone()), false);
        Timestamp::from_second(next.ok()?.timestamp().as_second()).ok()
    }

    pub fn last_until(&self, time: Timestamp) -> Option<Timestamp> {
        let last = self
            .cron
            .find_previous_occurrence(&time.to_zoned(self.zone.clone()), true);
        Timestamp::from_second(last.ok()?.timestamp().as_second()).ok()
    }
}
