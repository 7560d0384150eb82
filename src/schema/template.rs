//! `${NAME}` and `${file:PATH}` inside strings.
//!
//! A string is first taken apart, as a URL or a launch line, with marks where its variables
//! stand. Only then are the values put in, so no character in a value can change the structure.

use super::{Invalid, limits};

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Stands on both sides of a variable's number. Neither a config nor an argument can hold it.
pub const MARK: char = '\0';

/// Starts the name of a variable that stands for the first line of a file.
pub const FILE: &str = "file:";

pub struct Template {
    /// The text, with marks in place of the variables.
    pub skeleton: String,
    values: Vec<String>,
}

impl Template {
    /// Text in which a dollar means nothing.
    pub fn literal(text: &str) -> Self {
        Self { skeleton: text.to_owned(), values: Vec::new() }
    }

    pub fn parse(text: &str, environment: Environment) -> Result<Self, Invalid> {
        if text.contains(MARK) {
            return Err("the text holds a NUL character".into());
        }
        let mut template = Self::literal("");
        let (mut rest, mut length) = (text, text.len());
        while let Some((before, after)) = rest.split_once('$')
            && length <= limits::STRING_BYTES
        {
            template.skeleton.push_str(before);
            let Some(braced) = after.strip_prefix('{') else {
                template.skeleton.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            };
            let (name, after) = braced.split_once('}').filter(|(name, _)| is_name(name)).ok_or(
                "`${` must be followed by a variable's name and `}`; write `$$` for a dollar",
            )?;
            let value = environment(name).ok_or_else(|| match name.strip_prefix(FILE) {
                Some(path) => format!("cannot read a line of text from the file {path}"),
                None => format!("the environment variable {name} is not set"),
            })?;
            template.skeleton.push_str(&format!("{MARK}{}{MARK}", template.values.len()));
            length += value.len();
            template.values.push(value);
            rest = after;
        }
        if length > limits::STRING_BYTES {
            return Err(
                format!("the text is over the limit of {} bytes", limits::STRING_BYTES).into()
            );
        }
        template.skeleton.push_str(rest);
        Ok(template)
    }

    /// The whole text with the values as they are.
    pub fn plain(&self) -> String {
        self.fill(&self.skeleton, str::to_owned, str::to_owned)
    }

    /// Completes `part` of the skeleton: typed text goes through `typed`, values through `value`.
    pub fn fill(
        &self,
        part: &str,
        typed: impl Fn(&str) -> String,
        value: impl Fn(&str) -> String,
    ) -> String {
        (part.split(MARK).enumerate())
            .map(|(index, piece)| match index % 2 {
                0 => typed(piece),
                _ => value(self.value(piece)),
            })
            .collect()
    }

    /// The values of the variables in `part` of the skeleton.
    pub fn values_in<'a>(&'a self, part: &'a str) -> impl Iterator<Item = &'a str> {
        part.split(MARK).skip(1).step_by(2).map(|number| self.value(number))
    }

    /// `part` with the variable that opens it taken as typed text: `${URL}` is a whole URL.
    pub fn open_leading(&self, part: &str) -> String {
        match part.strip_prefix(MARK).and_then(|rest| rest.split_once(MARK)) {
            Some((number, rest)) => format!("{}{rest}", self.value(number).trim()),
            None => part.to_owned(),
        }
    }

    fn value(&self, number: &str) -> &str {
        number.parse().ok().and_then(|index: usize| self.values.get(index)).map_or("", |v| v)
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(FILE)
        || text.starts_with(|c: char| !c.is_ascii_digit())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
