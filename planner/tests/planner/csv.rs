//! Files as people save them.

use polydev_planner::csv::Table;
use polydev_planner::{Buffer, Options};

const HEADER: &str = "id,lower,upper,size\n";

fn read(text: impl AsRef<[u8]>) -> Result<Table, String> {
    Table::read(text.as_ref()).map_err(|error| error.to_string())
}

fn planned(text: &str, options: &Options) -> String {
    let table = read(text).unwrap();
    let mut output = Vec::new();
    table.write(&table.problem().plan(options).unwrap(), &mut output).unwrap();
    String::from_utf8(output).unwrap()
}

#[test]
fn every_way_to_save_a_table_gives_the_same_buffers() {
    let expected = [Buffer::new("é", 0..2, 8), Buffer::new("007", 1..3, 4)];
    let plain = "id,lower,upper,size\né,0,2,8\n007,1,3,4\n";
    let utf16 = format!("\u{feff}{}", plain.replace(',', "\t"));
    let mut files = [
        plain,
        plain.trim_end(),
        &format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        &plain.replace('\n', "\r"),
        &format!("sep=;\n{}", plain.replace(',', ";")),
        &plain.replace(',', " , "),
        &plain.replace('\n', ",,\n"),
        &format!("\"Trace of size 3, v2\n\n,,,\n{plain}\n,,,\n  \n# the end\n"),
        "\"id\", \"lower\",\"upper\",\"size\"\n\"é\", \"0\",\"2\",\"8\"\n\"007\",1,3,4\n",
        "SIZE,Upper,Buffer ID,Begin\n8,2,é,0\n\n4.0,3,007,1\n",
        "buffer,start,end,size\né,0,1,8\n007,1,2,4\n",
    ]
    .map(|text| text.as_bytes().to_vec())
    .to_vec();
    files.push(utf16.encode_utf16().flat_map(u16::to_le_bytes).collect());
    files.push(plain.chars().map(|c| c as u8).collect());
    for file in files {
        let shown = String::from_utf8_lossy(&file);
        assert_eq!(read(&file).expect(&shown).problem().buffers(), expected, "{shown}");
    }
}

#[test]
fn a_number_with_one_reading_is_accepted() {
    for (cell, size) in [
        ("1,048,576", 1 << 20),
        ("1.048.576,00", 1 << 20),
        ("1.048576E+06", 1 << 20),
        ("1 024", 1024),
        ("1'024", 1024),
        ("1,024.0", 1024),
        ("1024.000", 1024),
        ("+12", 12),
    ] {
        let table = read(format!("{HEADER}a,0,1,\"{cell}\"")).expect(cell);
        assert_eq!(table.problem().buffers()[0].size, size, "{cell}");
    }
}

#[test]
fn a_bad_row_gets_its_line_and_cause() {
    for (row, cause) in [
        ("a,0,1,8", "duplicate id \"a\", first used on line 3"),
        ("b,5,4,8", "the lifetime of \"b\" is reversed, from 5 to 4"),
        ("b,0,1,-8", "size \"-8\" is negative"),
        ("b,0,1,18446744073709551616", "overflows"),
        ("b,0,1,9223372036854775807", "overflows"),
        ("b,0,9223372036854775808,1", "upper \"9223372036854775808\" overflows"),
        ("b,0,1,1.024", "ambiguous"),
        ("b,0,1,\"1,000\"", "ambiguous"),
        ("b,0,1,1.05E+06", "ambiguous"),
        ("b,0,1,1,024", "5 cells under 4 columns"),
        ("b,0,1,2.5", "not a whole number"),
        ("b,0,1,4 KB", "not a whole number"),
        ("b,0,1,\"1,23,4\"", "not a whole number"),
        ("b,0,1", "size is missing"),
        (",0,1,8", "id is missing"),
        ("\"b,0,1,8", "a quote opens here"),
        ("b\0", "not a text file"),
    ] {
        for newline in ["\n", "\r\n", "\r"] {
            let text =
                format!("Title\n{HEADER}a,0,1,8\n\n\n{row}\nz,0,1,8\n").replace('\n', newline);
            let message = read(text).unwrap_err();
            assert!(message.starts_with("line 6: ") && message.contains(cause), "{row}: {message}");
        }
    }
}

#[test]
fn a_row_of_totals_is_not_taken_for_a_buffer() {
    let with_last = |row| read(format!("{HEADER}a,0,2,8\nb,1,3,4\n{row}\n"));
    assert!(with_last("Total,1,5,12").unwrap_err().starts_with("line 4: this looks like a row of"));
    assert!(with_last("total,1,5,4").is_ok());
}

#[test]
fn a_bad_header_is_explained() {
    for (text, cause) in [
        ("", "the file is empty"),
        ("a,0,1,8\n", "no header"),
        ("Title\nid;lower;size\n", "line 2: no column upper"),
        ("id,lower,upper,end,size\n", "\"upper\" and \"end\" mean the same"),
    ] {
        let message = read(text).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn optional_columns_may_be_blank() {
    let table = read("id,lower,upper,size,alignment,offset,hint\na,0,1,8,4,12,-1\nb,0,1,8,,,3\n");
    let expected =
        [Buffer::new("a", 0..1, 8).aligned(4).fixed_at(12), Buffer::new("b", 0..1, 8).hinted(3)];
    assert_eq!(table.unwrap().problem().buffers(), expected);
}

#[test]
fn other_columns_get_a_warning_and_reach_the_output() {
    let text = "Note,id,lower,upper,size,gaps\nhi,a,0,9,8,2-4\n,b,9,10,8\n";
    let table = read(text).unwrap();
    assert!(table.warnings()[0].contains("\"Note\"") && table.warnings()[1].contains("\"gaps\""));
    let expected = "id,lower,upper,size,offset,Note,gaps\na,0,9,8,0,hi,2-4\nb,9,10,8,0,,\n";
    assert_eq!(planned(text, &Options::new()), expected);
}

#[test]
fn ids_survive_the_output() {
    let rows = "\"a,\"\"b\"\"\nc\",0,1,8\n1e3,1,2,8\n#7,2,3,8\n";
    let output = read(planned(&format!("{HEADER}{rows}"), &Options::new())).unwrap();
    let ids: Vec<_> = output.problem().buffers().iter().map(|buffer| &buffer.id).collect();
    assert_eq!(ids, ["a,\"b\"\nc", "1e3", "#7"]);
}

#[test]
fn text_that_looks_like_a_formula_stays_text_and_reads_back_the_same() {
    let input = "id,lower,upper,size,@note\n=1+1,0,1,8,+cmd\n-7,1,2,8,-0.5\n''=a,2,3,8,'b\n";
    let output = planned(input, &Options::new());
    let rows = "'=1+1,0,1,8,0,'+cmd\n-7,1,2,8,0,-0.5\n''=a,2,3,8,0,'b\n";
    assert_eq!(output, format!("id,lower,upper,size,offset,'@note\n{rows}"));
    assert_eq!(read(&output).unwrap().problem().buffers()[0].id, "=1+1");
    assert_eq!(planned(&output, &Options::new()), output);
}

#[test]
fn several_arenas_add_a_column_that_cannot_be_mistaken_for_one_arena() {
    let output = planned(&format!("{HEADER}a,0,1,8\nb,0,1,7\n"), &Options::new().largest_arena(8));
    assert_eq!(output, "id,lower,upper,size,offset,arena\na,0,1,8,0,0\nb,0,1,7,0,1\n");
    assert!(
        read(output).unwrap_err().starts_with("line 3: an offset can be fixed only in arena 0")
    );
}

#[test]
fn a_stray_quote_never_swallows_later_rows() {
    for (rows, line) in [
        ("a,0,2,8,\"first\nb,0,2,8,x\nc,0,2,8,y\n", 2),
        ("a,0,2,8,\"first\nb,0,2,8,x\nc,0,2,8,\"third\"\n", 2),
        ("a,0,2,8,x\n\n# a note,\"open\nb,0,2,8,x\n", 4),
        ("\"a\nb\",0,2,8,\"a \"\"word\"\"\nc,0,2,8,x\n", 3),
        ("a,0,2,\"80", 2),
    ] {
        let message = read(format!("id,lower,upper,size,note\n{rows}")).unwrap_err();
        assert!(message.starts_with(&format!("line {line}: a quote opens here")), "{message}");
    }
    let message = read("id,lower,upper,size,\"note\na,0,2,8,x\n").unwrap_err();
    assert!(message.starts_with("line 1: a quote opens here"), "{message}");
}

#[test]
fn every_line_that_is_not_read_as_a_row_is_named() {
    let text =
        "Title\nz,0,1,8\n,,,\nid,lower,upper,size\n# b,0,1,x\n\"a\nc,0,1,8\nd\",0,1,8\n# end\n";
    let expected = [
        "lines 1 to 2: ignored, being above the header",
        "lines 5, 9: ignored as a comment",
        "lines 7 to 8: read as part of a quoted cell from an earlier line, and not as a row",
    ];
    assert_eq!(read(text).unwrap().warnings(), expected);
    assert!(read(format!("\n{HEADER}\n\"a\",0,1,8\n,,,\n")).unwrap().warnings().is_empty());
}
