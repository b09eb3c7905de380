//! Lists of words as bytes, to pass between ranks.

/// No UTF-8 has this byte.
const END: u8 = 0xff;

pub fn pack(words: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in words {
        bytes.extend(word.as_ref().bytes().chain([END]));
    }
    bytes
}

pub fn unpack(bytes: &[u8]) -> impl Iterator<Item = String> {
    let words = bytes.split_inclusive(|&byte| byte == END);
    words.map(|word| String::from_utf8_lossy(&word[..word.len() - 1]).into_owned())
}
