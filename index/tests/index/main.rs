//! The crate through its public interface, with the default model.

mod caching;
mod editing;
mod learning;
mod routing;

use std::sync::LazyLock;

use skillroute_index::{Document, Edit, Engine, EngineOptions, Id, Index, RankOptions, Ranking, Request, Writer};

static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::load(&EngineOptions::default()).unwrap());

fn skill(name: &str, description: &str) -> Document {
    Document { name: name.into(), description: description.into(), ..Document::default() }
}

fn skills() -> Vec<Document> {
    vec![
        skill("weather_forecast", "Gives the weather forecast for a city: rain, wind and temperature."),
        skill("invoice_lookup", "Finds an issued invoice and its download link. Not for refunds."),
        skill("book_flight", "Searches airline fares and books a seat on a flight."),
        skill("reserve_hotel", "Finds a hotel with free rooms and reserves one."),
        skill("send_email", "Writes and sends an email to one or more people."),
        skill("fx_rate", "查询两种货币之间的汇率"),
        skill("track_parcel", "根据运单号查询快递的物流进度。不适用于退货。"),
        skill("create_meeting", "Puts a meeting in the calendar and invites colleagues."),
        skill("resize_image", "Resizes or crops a picture."),
        skill("search", "Looks up pages in the company wiki."),
    ]
}

fn request(query: &str) -> Request {
    Request { query: query.into(), ..Request::default() }
}

/// A writer, its latest snapshot, and the name of every id that it gave out.
struct Catalog {
    writer: Writer,
    index: Index,
    names: Vec<String>,
}

impl Catalog {
    fn new(engine: &Engine, insert: Vec<Document>) -> Self {
        let mut writer = Writer::new(engine.clone()).unwrap();
        let mut catalog = Self { index: writer.apply(Edit::default()).unwrap().0, writer, names: Vec::new() };
        catalog.apply(Edit { insert, ..Edit::default() });
        catalog
    }

    fn apply(&mut self, edit: Edit) -> Vec<Id> {
        self.names.extend(edit.insert.iter().map(|document| document.name.clone()));
        let ids;
        (self.index, ids) = self.writer.apply(edit).unwrap();
        ids
    }

    fn rank(&self, request: &Request, options: &RankOptions) -> Ranking {
        self.index.rank(&self.index.engine().encode(request).unwrap(), options).unwrap()
    }

    /// The names that a router would deliver.
    fn deliver(&self, request: &Request, options: &RankOptions) -> Vec<&str> {
        let Ranking { hits, fits, cutoff, .. } = self.rank(request, options);
        assert!(
            hits.is_sorted_by(|a, b| a.score >= b.score) && hits.iter().all(|hit| (0.0..=1.0).contains(&hit.score))
        );
        let delivered = hits.iter().filter(|hit| fits && hit.score >= cutoff && hit.excluded_by.is_none());
        delivered.take(8).map(|hit| self.names[hit.id as usize].as_str()).collect()
    }

    fn route(&self, query: &str) -> Vec<&str> {
        self.deliver(&request(query), &RankOptions::default())
    }
}
