//! One line of the report.

use std::fmt;

#[derive(Debug, PartialEq)]
pub struct Finding {
    subject: &'static str,
    text: String,
    verdict: Verdict,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Ok,
    /// Worth knowing, with nothing to mend.
    Note,
    Problem {
        remedy: String,
    },
}

impl Finding {
    pub fn ok(subject: &'static str, text: impl Into<String>) -> Self {
        Self { subject, text: text.into(), verdict: Verdict::Ok }
    }

    pub fn note(subject: &'static str, text: impl Into<String>) -> Self {
        Self { subject, text: text.into(), verdict: Verdict::Note }
    }

    pub fn problem(
        subject: &'static str,
        text: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self { subject, text: text.into(), verdict: Verdict::Problem { remedy: remedy.into() } }
    }

    pub fn is_problem(&self) -> bool {
        matches!(self.verdict, Verdict::Problem { .. })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.verdict {
            Verdict::Ok => "ok",
            Verdict::Note => "note",
            Verdict::Problem { .. } => "PROBLEM",
        };
        // Cameras and libraries write some of the text, which must not steer the terminal.
        let text = self.text.replace(char::is_control, " ");
        write!(f, "{word:<8} {:<10} {text}", self.subject)?;
        match &self.verdict {
            Verdict::Problem { remedy } => write!(f, "\n{:<8} {:<10} {remedy}", "", "remedy"),
            _ => Ok(()),
        }
    }
}
