//! A web server on this machine, for the tests of the hub and endpoint clients.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

/// Answers each request, given its head in lower case and its body, with raw bytes. Returns the server's URL.
pub fn serve(mut answer: impl FnMut(&str, &[u8]) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            let mut reader = BufReader::new(&stream);
            let mut head = String::new();
            while reader.read_line(&mut head).unwrap() > 2 {}
            let head = head.to_lowercase();
            let mut body = vec![0; header(&head, "content-length: ").map_or(0, |length| length.parse().unwrap())];
            reader.read_exact(&mut body).unwrap();
            stream.write_all(&answer(&head, &body)).unwrap();
        }
    });
    url
}

/// The rest of the header line that begins with `start`.
pub fn header<'a>(head: &'a str, start: &str) -> Option<&'a str> {
    head.lines().find_map(|line| line.strip_prefix(start))
}

pub fn response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
    [head.as_bytes(), body].concat()
}
