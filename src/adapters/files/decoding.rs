//! Decoding an image or a PDF. It runs in a process of its own, which a bad file may crash or exhaust.

use std::io::{Cursor, Read, Write};

use clap::ValueEnum;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, codecs::jpeg::JpegEncoder, metadata::Orientation};
use pdf_extract::{Dictionary, Document, Object, PlainTextOutput, output_doc_page};
use rlimit::Resource;
use unicode_normalization::UnicodeNormalization;

/// A phone's largest sensor setting that people really use gives 108.
const MOST_MEGAPIXELS: u64 = 110;
/// Providers scale anything larger down to about this.
const LONGEST_SIDE: u32 = 1_568;
const MOST_PAGES: usize = 10_000;
const MOST_TEXT: usize = 32 << 20;
const MOST_MEMORY: u64 = 1 << 30;

pub const REFUSED: u8 = b'!';
pub const ACCEPTED: u8 = b'=';
/// Between the pages of a PDF's text.
pub const PAGE_BREAK: char = '\u{c}';

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Image,
    Pdf,
}

/// From standard input to standard error, since the PDF library may print. The first byte is the verdict.
pub fn decode_for_parent(format: Format) -> std::io::Result<()> {
    let _ = Resource::DATA.set(MOST_MEMORY, MOST_MEMORY);
    let _ = Resource::CORE.set(0, 0);
    std::panic::set_hook(Box::new(|_| {}));
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    let decoded = match format {
        Format::Image => picture(bytes),
        Format::Pdf => pages(&bytes).map(String::into_bytes),
    };
    let (verdict, body) = decoded.map_or_else(|why| (REFUSED, why.into_bytes()), |body| (ACCEPTED, body));
    std::io::stderr().write_all(&[&[verdict], body.as_slice()].concat())
}

fn picture(bytes: Vec<u8>) -> Result<Vec<u8>, String> {
    let damaged = |_| "the image is damaged".to_owned();
    let format = image::guess_format(&bytes).map_err(damaged)?;
    let mut reader = ImageReader::with_format(Cursor::new(&bytes), format);
    reader.no_limits();
    let mut head = reader.into_decoder().map_err(damaged)?;
    let ((width, height), orientation) = (head.dimensions(), head.orientation().unwrap_or(Orientation::NoTransforms));
    drop(head);
    if u64::from(width) * u64::from(height) > MOST_MEGAPIXELS * 1_000_000 {
        return Err(format!("the image has {width} by {height} pixels, and the limit is {MOST_MEGAPIXELS} megapixels"));
    }
    // The decoder fills a JPEG that was cut off with grey.
    if format == ImageFormat::Jpeg && !is_whole_jpeg(&bytes) {
        return Err("the image is damaged: it is cut off".into());
    }
    let mut image = image::load_from_memory_with_format(&bytes, format).map_err(damaged)?;
    if width.max(height) > LONGEST_SIDE {
        image = image.thumbnail(LONGEST_SIDE, LONGEST_SIDE);
    }
    image.apply_orientation(orientation);
    let mut jpeg = Vec::new();
    on_white(image).write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85)).map_err(damaged)?;
    Ok(jpeg)
}

/// A scan is followed by an end. Phones put a second picture or a video after that, and a preview before it.
fn is_whole_jpeg(bytes: &[u8]) -> bool {
    let mut rest = &bytes[2..];
    while let [0xff, marker, high, low, ..] = *rest {
        if marker == 0xda {
            return rest.windows(2).any(|pair| pair == [0xff, 0xd9]);
        }
        let length = if marker == 0xff { 1 } else { 2 + usize::from(u16::from_be_bytes([high, low])) };
        rest = rest.get(length..).unwrap_or_default();
    }
    !rest.is_empty()
}

/// Dark text on nothing would turn into black on black.
fn on_white(image: DynamicImage) -> DynamicImage {
    if !image.color().has_alpha() {
        return image.into_rgb8().into();
    }
    let mut page = image::RgbaImage::from_pixel(image.width(), image.height(), image::Rgba([255; 4]));
    image::imageops::overlay(&mut page, &image.into_rgba8(), 0, 0);
    DynamicImage::from(page).into_rgb8().into()
}

/// A PDF has "ﬁsh" for "fish". Other compatibility forms stay, since ½ or m² would lose their meaning.
fn without_ligatures(text: &str) -> String {
    ('\u{fb00}'..='\u{fb06}').fold(text.to_owned(), |text, ligature| {
        text.replace(ligature, &[ligature].into_iter().nfkc().collect::<String>())
    })
}

fn pages(bytes: &[u8]) -> Result<String, String> {
    const DAMAGED: &str = "the PDF is damaged";
    const LOCKED: &str = "the PDF is encrypted; send a copy that opens without a password";
    // One that only forbids printing or copying has the empty password, and is opened as it loads.
    let mut document = Document::load_mem(bytes).map_err(|error| match error {
        pdf_extract::Error::Decryption(_) | pdf_extract::Error::InvalidPassword => LOCKED,
        _ => DAMAGED,
    })?;
    if document.is_encrypted() {
        return Err(LOCKED.into());
    }
    let pages = document.get_pages();
    let count = pages.len();
    if count > MOST_PAGES {
        return Err(format!("the PDF has {count} pages, and the limit is {MOST_PAGES}"));
    }
    let (mut all, mut failures) = (String::new(), 0);
    // The library walks the whole tree of pages for each that it reads, so it is shown a tree of one.
    let tree = document.new_object_id();
    document.catalog_mut().map_err(|_| DAMAGED)?.set("Pages", tree);
    for page in pages.into_values() {
        document.set_object(
            tree,
            Dictionary::from_iter([("Type", Object::from("Pages")), ("Kids", vec![page.into()].into())]),
        );
        let read = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut text = String::new();
            output_doc_page(&document, &mut PlainTextOutput::new(&mut text), 1).ok().map(|()| text)
        }));
        let text = read.ok().flatten();
        failures += usize::from(text.is_none());
        all.push_str(
            text.map_or("(This page could not be read.)".into(), |text| {
                without_ligatures(&text).replace(PAGE_BREAK, " ")
            })
            .trim(),
        );
        all.push(PAGE_BREAK);
        if all.len() > MOST_TEXT {
            return Err(format!("the PDF holds more than {} MiB of text", MOST_TEXT >> 20));
        }
    }
    match count {
        0 => Err(DAMAGED.into()),
        _ if failures == count => Err("the PDF is damaged, or its fonts cannot be read".into()),
        _ => Ok(all),
    }
}
