"""A request body of the wrong shape is refused in one plain sentence."""

import pytest

CANVAS = {"workflow": {"nodes": []}}


@pytest.mark.parametrize("comfy_server", ["stand-in"], indirect=True)
def test_a_body_of_the_wrong_shape_is_refused_in_one_sentence(comfy):
    app_id = comfy.add_painter().id
    app = f"/apps/{app_id}"
    cases = [
        (f"{app}/run", {"values": [1]}, "values must be an object"),
        (f"{app}/run", {"login": {"token": 1}}, "the login must be text"),
        (f"{app}/run", {"login": "me"}, "login must be an object"),
        (f"{app}/batch", {"count": 1.5}, "count must be a whole number"),
        (f"{app}/batch", {"each": {"colour": 1}}, 'the values of "colour" must be a list'),
        (f"{app}/disabled", {"disabled": "yes"}, "disabled must be true or false"),
        (f"{app}/setup", {"items": [{}]}, "items 0 must be text"),
        (f"{app}/examples", {"index": -1}, "an output's index must be a whole number"),
        (f"{app}/examples", {}, "index must be given"),
        (f"{app}/publishing", {}, "the app id must be a UUID, such as 123e4567-e89b-42d3-a456-426614174000"),
        (f"{app}/publishing", {"id": app_id, "tags": "one"}, "tags must be a list"),
        (f"{app}/publishing", {"id": app_id, "models": {"a.pt": 1}}, "a link must be text"),
        (f"{app}/form", {"thumbnail_b64": 1}, "thumbnail_b64 must be base64 text"),
        ("/apps", {**CANVAS, "name": 1}, "name must be text"),
        ("/draft", {"workflow": []}, "workflow must be a UI workflow: an object with a nodes array"),
    ]
    for path, body, sentence in cases:
        reply = comfy.http.post(f"/comfy_apps{path}", json=body)
        assert (reply.status_code, reply.json()) == (400, {"error": sentence})
