//! One segment's inverted index, in tantivy. Scoring is done outside it, since its statistics count removed rows.

use std::fmt::Write;
use std::sync::Arc;

use tantivy::directory::RamDirectory;
use tantivy::schema::{IndexRecordOption, Schema, TextFieldIndexing, TextOptions};
use tantivy::store::Compressor;
use tantivy::{IndexSettings, InvertedIndexReader, SegmentReader, TantivyDocument, TantivyError};

use super::Row;
use crate::Result;
use crate::text::Term;

/// Sizes the writer's first hash table, which grows as needed. Clearing a large one would dominate a small edit.
const WRITER_BYTES: usize = 200_000;

pub struct Postings(Arc<InvertedIndexReader>);

impl Postings {
    pub fn build<T: Row>(rows: &[Arc<T>]) -> Result<Self> {
        let indexing = TextFieldIndexing::default().set_tokenizer("whitespace").set_fieldnorms(false);
        let options =
            TextOptions::default().set_indexing_options(indexing.set_index_option(IndexRecordOption::WithFreqs));
        let mut schema = Schema::builder();
        let field = schema.add_text_field("terms", options);
        let settings = IndexSettings {
            docstore_compression: Compressor::None,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        let builder = tantivy::Index::builder().schema(schema.build()).settings(settings);
        let mut writer = builder.single_segment_index_writer(RamDirectory::create(), WRITER_BYTES)?;
        for row in rows {
            let mut text = String::new();
            for (term, frequency) in row.terms() {
                (0..frequency).for_each(|_| _ = write!(text, "{term} "));
            }
            let mut document = TantivyDocument::new();
            document.add_text(field, text);
            writer.add_document(document)?;
        }
        let segment = writer.finalize()?.searchable_segments()?.pop();
        let segment = segment.ok_or_else(|| TantivyError::InternalError("no segment was written".into()))?;
        Ok(Self(SegmentReader::open(&segment)?.inverted_index(field)?))
    }

    /// Calls `visit` with each row that has `term`, and the term's frequency there.
    pub fn visit(&self, term: Term, mut visit: impl FnMut(usize, u32)) -> Result<()> {
        let Some(info) = self.0.terms().get(term.to_string()).map_err(TantivyError::from)? else { return Ok(()) };
        let blocks = self.0.read_block_postings_from_terminfo(&info, IndexRecordOption::WithFreqs);
        let mut blocks = blocks.map_err(TantivyError::from)?;
        while !blocks.docs().is_empty() {
            blocks.docs().iter().zip(blocks.freqs()).for_each(|(&row, &frequency)| visit(row as usize, frequency));
            blocks.advance();
        }
        Ok(())
    }
}
