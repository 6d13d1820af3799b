//! Keeps a mirror fresh. Everyone who asks while a question to the remote is pending shares its answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::credentials::Keyring;
use super::diagnosis::fetch_failed;
use crate::api::{Reason, State};
use crate::git::{self, Listing, Mirror, Remote};

pub struct Upstream {
    mirror: Mirror,
    keyring: Arc<Keyring>,
    question: watch::Sender<Option<Question>>,
    answer: watch::Receiver<Answer>,
}

#[derive(Clone, Debug)]
struct Question {
    url: String,
    since: Instant,
}

#[derive(Clone, Debug, Default)]
struct Answer {
    /// `since` is when the remote was asked.
    to: Option<Question>,
    /// The last good one.
    listing: Arc<Listing>,
    failure: Option<State>,
}

impl Answer {
    fn settles(&self, question: &Question) -> bool {
        self.to.as_ref().is_some_and(|to| to.url == question.url && to.since >= question.since)
    }

    fn result(&self) -> Result<Arc<Listing>, State> {
        self.failure.clone().map_or_else(|| Ok(self.listing.clone()), Err)
    }
}

impl Upstream {
    /// `on_news` is called when the refs, or the reason that they cannot be had, have changed.
    pub fn start(mirror: Mirror, keyring: Keyring, on_news: impl Fn() + Send + 'static) -> git::Result<Self> {
        let (question, questions) = watch::channel(None);
        let (answers, answer) = watch::channel(Answer { listing: mirror.listing()?.into(), ..Default::default() });
        let keyring = Arc::new(keyring);
        tokio::spawn(serve(mirror.clone(), keyring.clone(), questions, answers, on_news));
        Ok(Self { mirror, keyring, question, answer })
    }

    pub async fn remote(&self) -> Result<Remote, State> {
        let access = self.keyring.access().await?;
        Ok(Remote { url: access.home.clone(), mirror: self.mirror.clone(), access })
    }

    pub fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    pub fn url(&self) -> String {
        self.keyring.world.repositories.get(&self.keyring.repository).map_or_default(|it| it.spec.url.clone())
    }

    pub fn listing(&self) -> Arc<Listing> {
        self.answer.borrow().listing.clone()
    }

    /// The latest answer from `url`, however old.
    pub fn latest(&self, url: &str) -> Option<Result<Arc<Listing>, State>> {
        let answer = self.answer.borrow();
        answer.to.as_ref().filter(|to| to.url == url).map(|_| answer.result())
    }

    /// Has the remote asked, unless it was asked at or after `since`.
    pub fn ask(&self, url: &str, since: Instant) {
        self.question.send_if_modified(|pending| {
            let covered = pending.as_ref().is_some_and(|pending| pending.url == url && pending.since >= since);
            if !covered {
                *pending = Some(Question { url: url.into(), since });
            }
            !covered
        });
    }

    /// The remote's refs as of `since` or later. After `patience` the question stays open, and this says `Fetching`.
    pub async fn fresh(&self, url: &str, since: Instant, patience: Duration) -> Result<Arc<Listing>, State> {
        self.ask(url, since);
        let (question, mut answer) = (Question { url: url.into(), since }, self.answer.clone());
        match tokio::time::timeout(patience, answer.wait_for(|answer| answer.settles(&question))).await {
            Ok(Ok(answer)) => answer.result(),
            Ok(Err(_)) | Err(_) => Err(fetching()),
        }
    }
}

pub fn fetching() -> State {
    State::new(Reason::Fetching, "The keeper is fetching from the remote. Nothing needs doing.")
}

/// On Linux an instant can lie before the boot.
pub fn ago(age: Duration) -> Instant {
    let now = Instant::now();
    now.checked_sub(age).unwrap_or(now)
}

async fn serve(
    mirror: Mirror,
    keyring: Arc<Keyring>,
    mut questions: watch::Receiver<Option<Question>>,
    answers: watch::Sender<Answer>,
    on_news: impl Fn(),
) {
    loop {
        let last = answers.borrow().clone();
        let open = |question: &Option<Question>| question.as_ref().is_some_and(|question| !last.settles(question));
        let Ok(Some(question)) = questions.wait_for(open).await.map(|question| question.clone()) else { return };
        let asked = Instant::now();
        // A corrected URL does not wait for the wrong one to time out.
        let corrected = |newer: &Option<Question>| newer.as_ref().is_some_and(|newer| newer.url != question.url);
        let (listing, failure) = tokio::select! {
            synced = sync(&mirror, &question.url, &keyring, &last.listing) => synced,
            _ = questions.wait_for(corrected) => continue,
        };
        let news = listing.is_some() || failure != last.failure || last.to.is_none_or(|to| to.url != question.url);
        let listing = listing.map_or(last.listing, Arc::new);
        answers.send_replace(Answer { to: Some(Question { since: asked, ..question }), listing, failure });
        if news {
            on_news();
        }
    }
}

async fn sync(mirror: &Mirror, url: &str, keyring: &Keyring, known: &Listing) -> (Option<Listing>, Option<State>) {
    if url.starts_with("file:") && keyring.mounted {
        let message =
            "A file:// URL works in local mode only. Set the WorkspaceRepository's url to an https or ssh remote.";
        return (None, Some(State::new(Reason::UnsupportedUrl, message)));
    }
    let remote = match keyring.access().await {
        Ok(access) => Remote { url: url.into(), mirror: mirror.clone(), access },
        Err(state) => return (None, Some(state)),
    };
    match remote.sync(known).await {
        Ok(listing) => {
            let message = "The remote has no commits. Push a first commit to it; Coppice keeps checking.";
            let empty = listing.as_ref().unwrap_or(known).refs.is_empty();
            (listing, empty.then(|| State::new(Reason::RepositoryEmpty, message)))
        }
        Err(error) => (None, Some(fetch_failed(&error, &remote))),
    }
}
