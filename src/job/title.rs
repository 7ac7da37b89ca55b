//! What a job is about, in a few words for a person. Its name is what commands take.

use super::text;

/// Longer than any list shows.
const MAX_COLUMNS: usize = 80;

/// A job's title, by where it came from. Each kind replaces only those above it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Title {
    /// Nothing has been said yet.
    Missing,
    /// The start of its first prompt, or its command line.
    FromPrompt(String),
    /// The first that its agent's model made.
    FromModel(String),
    /// The last that the user gave it inside the agent.
    FromUser(String),
    /// The user has named the job, and that name is its title.
    Name,
}

impl Title {
    /// Takes a title in place of this one if it has a better source. So a model's title is set
    /// once, and never replaces the user's.
    pub(crate) fn offer(&mut self, mut offered: Self) {
        if let Self::FromPrompt(words) | Self::FromModel(words) | Self::FromUser(words) =
            &mut offered
        {
            *words = text::fit(&text::line(words), MAX_COLUMNS);
        }
        let is_newer_rename = matches!((&*self, &offered), (Self::FromUser(_), Self::FromUser(_)));
        if offered.words() != Some("") && (offered.rank() > self.rank() || is_newer_rename) {
            *self = offered;
        }
    }

    /// `None` where the job's name stands for it.
    pub(crate) fn words(&self) -> Option<&str> {
        match self {
            Self::FromPrompt(words) | Self::FromModel(words) | Self::FromUser(words) => Some(words),
            Self::Missing | Self::Name => None,
        }
    }

    fn rank(&self) -> u8 {
        match self {
            Self::Missing => 0,
            Self::FromPrompt(_) => 1,
            Self::FromModel(_) => 2,
            Self::FromUser(_) => 3,
            Self::Name => 4,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_title_is_set_once_and_the_users_wins() {
        let mut title = Title::Missing;
        for (offered, shown) in [
            (Title::FromPrompt(" \n".into()), None),
            (Title::FromPrompt("fix\n it".into()), Some("fix it")),
            (Title::FromPrompt("and more".into()), Some("fix it")),
            (Title::FromModel("A fix".into()), Some("A fix")),
            (Title::FromModel("More".into()), Some("A fix")),
            (Title::FromUser("mine".into()), Some("mine")),
            (Title::FromModel("Again".into()), Some("mine")),
            (Title::FromUser("mine too".into()), Some("mine too")),
            (Title::Name, None),
            (Title::FromUser("mine too".into()), None),
        ] {
            title.offer(offered);
            assert_eq!(title.words(), shown);
        }
    }
}
