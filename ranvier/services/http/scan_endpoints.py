"""The routes for scans' files, results and pictures."""

from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.responses import Response

from ranvier.imaging.files import check_file
from ranvier.schemas import api
from ranvier.schemas.dates import date_of
from ranvier.schemas.errors import InvalidImageError, RanvierError
from ranvier.services import patients
from ranvier.services.http.routing import Call, Endpoint, answer, found
from ranvier.services.scans import ScanState
from ranvier.store.images import ImageStore


def post_image(call: Call) -> Response:
    if call.request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body (curl --data-binary @FILE)")
    try:
        return answer(api.Uploaded(call.service.workspace.images.add(call.body, check_file)), 201)
    except InvalidImageError as error:
        raise HTTPException(422, str(error)) from None


def get_scans(call: Call) -> Response:
    return answer(api.PatientScans([scan.report() for scan in _scans(call)]))


def get_lesion_picture(call: Call) -> Response:
    from ranvier.services.scan_analysis import draw_lesions

    return _picture(call, draw_lesions)


def get_registration_picture(call: Call) -> Response:
    from ranvier.services.scan_analysis import draw_registration

    return _picture(call, draw_registration)


def _scans(call: Call) -> list[ScanState]:
    workspace, patient = call.service.workspace, call.request.path_params["patient"]
    with workspace.database.read() as transaction:
        return found(patients.scans_for(transaction, patient, workspace.live_cnns(transaction)))


def _picture(call: Call, draw: Callable[[ImageStore, ScanState, str], bytes]) -> Response:
    for scan in reversed(_scans(call)):
        if date_of(scan.day) == call.request.path_params["date"] and scan.mask:
            try:
                png = draw(call.service.workspace.images, scan, scan.mask)
            except RanvierError as error:
                raise HTTPException(404, str(error)) from None
            return Response(png, media_type="image/png")
    raise HTTPException(404, "this patient has no analysed lesion mask of that date")


SCAN_API = [
    Endpoint(
        "POST",
        "/v1/images",
        "Upload a scan's file as the body, and get the reference that an mri event can name",
        "ingest",
        post_image,
        gives=api.Uploaded,
        is_upload=True,
    ),
    Endpoint(
        "GET",
        "/v1/patients/{patient:path}/scans",
        "A patient's scans with files, and what was computed from them",
        "read",
        get_scans,
        gives=api.PatientScans,
    ),
    Endpoint(
        "GET",
        "/v1/patients/{patient:path}/scans/{date}/lesions.png",
        "A scan's lesions over the template, with the new ones marked",
        "read",
        get_lesion_picture,
    ),
    Endpoint(
        "GET",
        "/v1/patients/{patient:path}/scans/{date}/registration.png",
        "A scan's fit to the template, for checking by eye",
        "read",
        get_registration_picture,
    ),
]
