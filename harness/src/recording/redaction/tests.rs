use super::*;

fn request(body: Body) -> Request {
    Request {
        method: "POST".into(),
        url: "https://api.example/".into(),
        headers: Vec::new(),
        body: Some(body),
    }
}

fn redacted(text: &str) -> String {
    let mut request = request(Body::Text(text.into()));
    Redactor::new(&Secrets::default(), &[], &[&request], &[]).unwrap().redact_request(&mut request);
    String::from_utf8(request.body.unwrap().into_bytes()).unwrap()
}

fn is_refused(bytes: &[u8]) -> bool {
    let request = request(Body::Binary(bytes.into()));
    let redactor = Redactor::new(&Secrets::default(), &[], &[&request], &[]).unwrap();
    redactor.is_binary_with_a_secret(request.body.as_ref())
}

#[test]
fn a_named_credential_is_replaced_whole() {
    for (template, secret) in [
        (r#"<wsse:Password Type="x">@</wsse:Password>"#, "9kLmQ2pZ7w"),
        (r#"<token type="string">@</token>"#, "9kLmQ2pZ7w"),
        ("<Token><![CDATA[@]]></Token>", "9kLm<Q2> pZ7w"),
        ("<Token>\n  @\n</Token>", "9kLmQ2pZ7w"),
        ("<Token><Value>@</Value></Token>", "9kLmQ2pZ7w"),
        ("<Password>@</Password>", "Xy&amp;9kLmQ2pZ7w"),
        ("<login password='@'/>", "Xy&#38;9kLm Q2pZ7w"),
        ("form-data; name=\"password\"\r\nContent-Type: text/plain\r\n\r\n@\r\n--boundary", "Xy&9kLm;Q2"),
        (r#"{"token":{"kind":{"a":"b"},"value":"@"},"value":"plain"}"#, "9kLmQ2pZ7w"),
    ] {
        assert_eq!(redacted(&template.replace('@', secret)), template.replace('@', "tfaccSecret00001"));
    }
    assert_eq!(redacted(r#"{"password":48213977}"#), r#"{"password":"tfaccNumber00001"}"#);
    assert!(!redacted("<Password>Xy&amp;9kLmQ2pZ7w</Password> is Xy&9kLmQ2pZ7w").contains("9kLm"));
}

#[test]
fn what_only_stands_near_such_a_name_stays() {
    for text in [
        r#"{"max_tokens":40960,"has_password":1}"#,
        r#"{"token":{"expires":1700000000,"url":"https://api.example/v3"},"value":"plain text"}"#,
        r#"<a><token kind="none"/> plain text</a>"#,
        "<Credentials>\n  <Region>eu-west-1</Region>\n</Credentials>",
    ] {
        assert_eq!(redacted(text), text);
    }
}

#[test]
fn a_body_that_is_no_utf_8_is_searched_by_name_and_shape() {
    assert!(is_refused(b"{\"name\":\"Jos\xe9\",\"access_token\":\"9kLmQ2pZ7w\"}"));
    assert!(is_refused(b"{\"password\":\"caf\xe9-noir\"}"));
    assert!(is_refused(b"form-data; name=\"password\"\r\n\r\nHy5p\r\n--boundary\r\n\r\n\xff\xd8"));
    assert!(is_refused(b"\xff postgres://me:9kLmQ2pZ7w@db"));
    assert!(!is_refused(b"{\"name\":\"Jos\xe9\"}"));
    assert!(!is_refused(b"\x01jwt=\xff\x02a\xfe\xfd\x03\xfcb"));
}
