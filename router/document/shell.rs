//! Command lines as people type them. No shell ever runs one.

/// A word as it must be typed in a shell, for a message that suggests a command.
pub fn shell_word(word: &str) -> String {
    match word.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c)) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// A line's words, split at the spaces outside quotes. The error says what is wrong with the line, which may have none
/// of the `refused` characters outside quotes.
pub fn shell_words(line: &str, refused: &str) -> Result<Vec<String>, String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    for c in line.chars() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None, '"' | '\'') => (quote, word) = (Some(c), word.or(Some(String::new()))),
            (None, _) if refused.contains(c) => {
                return Err(format!("no shell reads `{c}` here; write a list such as [sh, -c, \"...\"]"));
            }
            (None, _) if c.is_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    if quote.is_some() {
        return Err("has a quote that is not closed".into());
    }
    words.extend(word);
    Ok(words)
}
