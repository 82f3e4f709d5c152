use serde_json::json;

use super::*;

fn differences(method: &str, path: &str, body: Value, status: u16, reply: Value) -> Vec<String> {
    let thing = json!({ "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Thing" } } } });
    let mut check = Conformance::new(json!({
        "paths": { "/things/{id}": { "put": { "requestBody": thing, "responses": { "200": thing, "204": {} } } } },
        "components": { "schemas": { "Thing": { "allOf": [
            { "type": "object", "required": ["name"], "properties": { "name": { "type": "string" } } },
            { "properties": { "size": { "type": "integer", "nullable": true } } },
        ] } } },
    }));
    let (method, path) = (method.to_owned(), path.to_owned());
    let (query, headers) = Default::default();
    let exchange = Exchange { method, path, query, headers, body, status, reply, injected: false };
    check.exchanges("/v4", &[exchange]);
    check.differences.into_iter().collect()
}

#[test]
fn an_exchange_that_follows_the_document_has_no_differences() {
    let thing = json!({ "name": "a", "size": null });
    assert_eq!(differences("PUT", "/v4/things/1", thing.clone(), 200, thing), [""; 0]);
}

#[test]
fn each_kind_of_difference_is_found() {
    assert_eq!(
        differences("PUT", "/v4/things/1", json!({ "nmae": "a" }), 200, json!({ "name": 1 })),
        [
            "PUT /things/{id} reply 200 at '/name': want string, but got number",
            "PUT /things/{id} request at '': missing properties 'name'",
            "PUT /things/{id} request at '': undeclared field 'nmae'",
        ]
    );
    let bare =
        |method, status| differences(method, "/v4/things/1", Value::Null, status, Value::Null);
    assert_eq!(bare("GET", 200), ["GET /things/1 is not a route"]);
    assert_eq!(bare("PUT", 201), ["PUT /things/{id} has no reply 201"]);
}

#[test]
#[should_panic = "nothing was checked"]
fn checking_nothing_does_not_pass() {
    Conformance::new(json!({})).assert_only(&[]);
}
