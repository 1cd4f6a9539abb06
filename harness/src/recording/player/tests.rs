use super::*;
use crate::recording::message::Body;

fn moment(text: &str) -> Option<Moment> {
    (!text.is_empty()).then(|| text.to_owned().try_into().unwrap())
}

/// From `METHOD /path` or `METHOD /path body`.
fn request(text: &str) -> Request {
    let words: Vec<_> = text.split(' ').collect();
    let body = words.get(2).map(|body| Body::Text(body.to_string()));
    Request {
        method: words[0].into(),
        url: format!("https://api.example{}", words[1]),
        headers: Vec::new(),
        body,
    }
}

/// Each row is a moment, a request and its answer.
type Rows<'a> = &'a [(&'a str, &'a str, &'a str)];

const NONE: &str = "no answer";

/// Stores `recorded` as a session does, and expects the answers of `replayed`.
#[track_caller]
fn replays(recorded: Rows, replayed: Rows) {
    let exchange = |(during, sent, answer): &(&str, &str, &str)| Exchange {
        during: moment(during),
        request: request(sent),
        response: Response { status: 200, headers: Vec::new(), body: Some(Body::Text(answer.to_string())) },
    };
    let mut player = Player::new(Player::new(recorded.iter().map(exchange).collect()).essentials());
    for (during, sent, expected) in replayed {
        let body = player.answer(&request(sent), moment(during)).and_then(|response| response.body);
        let answer = body.map_or(NONE.into(), |body| String::from_utf8(body.into_bytes()).unwrap());
        assert_eq!(answer, *expected, "{sent} in {during}");
    }
}

const PLAN: &str = "step 1, plan";
const APPLY: &str = "step 1, apply";
const CENSUS: &str = "step 1, census";
const REPLAN: &str = "step 1, replan";

#[test]
fn a_read_sees_the_writes_to_its_own_object_however_often_and_in_whatever_order() {
    for now in [APPLY, ""] {
        let [a_old, a_new] = [(now, "GET /a", "a1"), (now, "GET /a", "a2")];
        let [b_old, b_new] = [(now, "GET /b", "b1"), (now, "GET /b", "b2")];
        let [a_put, b_put] = [(now, "PUT /a", "ok"), (now, "PUT /b", "ok")];
        replays(
            &[a_old, a_old, a_put, a_new, b_old, b_put, b_new],
            &[b_old, b_old, b_old, b_put, b_new, a_old, b_new, a_put, a_new, a_new],
        );
    }
}

#[test]
fn polling_goes_through_the_recorded_answers_and_stays_at_the_last() {
    let [pending, ready] = [(APPLY, "GET /job", "pending"), (APPLY, "GET /job", "ready")];
    replays(&[pending, pending, ready, ready], &[pending, pending, ready, ready, ready]);
}

#[test]
fn a_change_behind_the_providers_back_comes_at_its_step() {
    let [before, after] = [(PLAN, "GET /a", "there"), ("step 2, plan", "GET /a", "gone")];
    replays(&[before, before, after], &[before, after]);
    replays(&[before, after], &[before, before, before, after]);
}

#[test]
fn a_write_is_played_once_and_only_in_its_step() {
    let create = (APPLY, "POST /things x", "made");
    replays(&[create], &[create, (APPLY, "POST /things x", NONE)]);
    replays(&[create], &[("step 2, apply", "POST /things x", NONE), (APPLY, "POST /things y", NONE)]);
}

#[test]
fn a_post_that_a_plan_sends_is_a_read_which_the_census_may_repeat() {
    let [old, new] = [(PLAN, "POST / describe", "old"), (REPLAN, "POST / describe", "new")];
    let update = (APPLY, "POST / update", "ok");
    let repeated = (CENSUS, "POST / describe", "new");
    replays(&[old, update, new], &[old, old, update, repeated, repeated, new]);
}

#[test]
fn an_answer_of_an_earlier_step_serves_until_its_object_is_written() {
    let [read, delete] = [(PLAN, "GET /a", "there"), ("step 2, apply", "DELETE /a", "ok")];
    replays(
        &[read, delete],
        &[read, ("step 2, plan", "GET /a", "there"), delete, ("step 2, replan", "GET /a", NONE)],
    );
}

#[test]
fn requests_that_differ_only_in_a_secret_keep_their_own_answers() {
    let recorded = [
        (PLAN, "GET /?token=tfaccSecret00001", "tfaccSecret00001 is 1"),
        (PLAN, "GET /?token=tfaccSecret00002", "2"),
    ];
    let [one, two] = [(PLAN, "GET /?token=x", "x is 1"), (PLAN, "GET /?token=y", "2")];
    replays(&recorded, &[one, two, one, two, two]);
}
