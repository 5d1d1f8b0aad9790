//! From one record to one buffer.

use csv::StringRecord;

use super::formula::unescape;
use super::header::{Column, Header};
use super::number;
use super::text::{clean, excerpt};
use crate::Buffer;

pub(super) struct Row<'a> {
    pub(super) header: &'a Header,
    pub(super) record: &'a StringRecord,
}

impl Row<'_> {
    /// The row's buffer, or the cause for a message.
    pub(super) fn buffer(&self) -> Result<Buffer, String> {
        let columns = self.header.names.iter().rposition(|name| !name.is_empty()).unwrap_or(0) + 1;
        if self.record.iter().skip(columns).any(|cell| !clean(cell).is_empty()) {
            return Err(format!(
                "{} cells under {columns} columns; quote any cell that has a {:?} in it",
                self.record.len(),
                char::from(self.header.delimiter),
            ));
        }
        let id = self.cell(Column::Id).map(unescape).ok_or("the id is missing")?;
        let lower: i64 = self.required(Column::Lower)?;
        let mut upper: i64 = self.required(Column::Upper)?;
        if upper < lower {
            let id = excerpt(id);
            return Err(format!("the lifetime of {id} is reversed, from {lower} to {upper}"));
        }
        if self.name(Column::Upper) == "end" {
            upper = upper.checked_add(1).ok_or("the end overflows 64 bits")?;
        }
        let mut buffer = Buffer::new(id, lower..upper, self.required(Column::Size)?);
        buffer.alignment = self.optional(Column::Alignment)?.unwrap_or(1);
        buffer.fixed_offset = self.optional(Column::Offset)?;
        // MiniMalloc writes -1 for no hint.
        buffer.hint = self.optional::<i128>(Column::Hint)?.and_then(|hint| hint.try_into().ok());
        if buffer.fixed_offset.is_some() && self.optional(Column::Arena)?.unwrap_or(0_u64) != 0 {
            return Err("an offset can be fixed only in arena 0; clear it to plan again".to_owned());
        }
        Ok(buffer)
    }

    pub(super) fn cell_at(&self, position: usize) -> &str {
        self.record.get(position).map_or("", clean)
    }

    fn cell(&self, column: Column) -> Option<&str> {
        Some(self.cell_at(self.header.position(column)?)).filter(|cell| !cell.is_empty())
    }

    /// The column's name in this file.
    fn name(&self, column: Column) -> &str {
        self.header.position(column).map_or(column.name(), |position| &self.header.names[position])
    }

    fn required<T: TryFrom<i128>>(&self, column: Column) -> Result<T, String> {
        self.optional(column)?.ok_or_else(|| {
            if self.record.iter().any(|cell| cell.contains('\n')) {
                "a quote opens here and does not close on this line".to_owned()
            } else {
                format!("the value of {} is missing", self.name(column))
            }
        })
    }

    fn optional<T: TryFrom<i128>>(&self, column: Column) -> Result<Option<T>, String> {
        let Some(cell) = self.cell(column) else { return Ok(None) };
        let convert = |value: i128| {
            let negative = value < 0 && T::try_from(-1).is_err();
            T::try_from(value)
                .map_err(|_| if negative { "is negative" } else { "overflows 64 bits" })
        };
        number::parse(cell)
            .and_then(convert)
            .map(Some)
            .map_err(|fault| format!("{} {} {fault}", self.name(column), excerpt(cell)))
    }
}
