//! What a lagging API server does to watches: late events, missed ones, expiry, and a listing from the past.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::{Body, Bytes};
use futures::{StreamExt, TryStreamExt};
use tokio::io::AsyncBufReadExt;

const EXPIRED: &str = r#"{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","message":"too old","code":410}}"#;

#[derive(Default)]
pub struct Weather {
    /// `None` while it is calm.
    storm: Option<fastrand::Rng>,
    /// Each costs the operator a pause of a second or more, so there are few.
    expiries_left: usize,
    first_listings: HashMap<String, Bytes>,
    pub injected: usize,
}

enum Fate {
    Late(Duration),
    /// The event is lost, with those of the next moments, and then the watch expires.
    Missed,
}

impl Weather {
    pub fn storm(&mut self, seed: u64) {
        (self.storm, self.expiries_left) = (Some(fastrand::Rng::with_seed(seed)), 3);
    }

    pub fn calm(&mut self) {
        self.storm = None;
    }

    /// May answer with the first listing ever, from which the next watch replays all that has happened since.
    pub fn listing(&mut self, path: &str, current: Bytes) -> Bytes {
        let first = self.first_listings.entry(path.into()).or_insert(current.clone());
        let is_stale = self.storm.as_mut().is_some_and(fastrand::Rng::bool);
        self.injected += usize::from(is_stale);
        if is_stale { first.clone() } else { current }
    }

    fn fate(&mut self) -> Option<Fate> {
        let rng = self.storm.as_mut()?;
        let fate = match rng.u8(..8) {
            0 if self.expiries_left > 0 => Fate::Missed,
            0..4 => Fate::Late(Duration::from_millis(rng.u64(..200))),
            _ => return None,
        };
        self.expiries_left -= usize::from(matches!(fate, Fate::Missed));
        self.injected += 1;
        Some(fate)
    }
}

pub fn watch(weather: std::sync::Arc<std::sync::Mutex<Weather>>, events: Body) -> Body {
    let events = tokio_util::io::StreamReader::new(events.into_data_stream().map_err(std::io::Error::other)).lines();
    let events = futures::stream::unfold(Some(events), move |events| {
        let weather = weather.clone();
        async move {
            let mut events = events?;
            let event = events.next_line().await.ok()??;
            let fate = weather.lock().unwrap().fate();
            match fate {
                Some(Fate::Missed) => return Some((format!("{EXPIRED}\n"), None)),
                Some(Fate::Late(delay)) => tokio::time::sleep(delay).await,
                None => {}
            }
            Some((event + "\n", Some(events)))
        }
    });
    Body::from_stream(events.map(Ok::<_, std::io::Error>))
}
