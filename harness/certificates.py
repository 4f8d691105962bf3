"""A throwaway authority, and the certificates that it signs for loopback."""

from dataclasses import dataclass
from pathlib import Path

import trustme


@dataclass(frozen=True)
class Certificates:
    authority: Path
    server_certificate: Path
    server_key: Path
    client_certificate: Path
    client_key: Path
    # Whether the server demands the client's certificate.
    mutual: bool


def make_certificates(folder: Path, *, mutual: bool = False) -> Certificates:
    folder.mkdir(parents=True, exist_ok=True)
    authority = trustme.CA()
    server = authority.issue_cert("127.0.0.1", "localhost")
    client = authority.issue_cert("client.test", common_name="rankshard")

    def save(name: str, blob: trustme.Blob) -> Path:
        blob.write_to_path(folder / name)
        return folder / name

    return Certificates(
        authority=save("authority.pem", authority.cert_pem),
        server_certificate=save("server.pem", server.cert_chain_pems[0]),
        server_key=save("server.key", server.private_key_pem),
        client_certificate=save("client.pem", client.cert_chain_pems[0]),
        client_key=save("client.key", client.private_key_pem),
        mutual=mutual,
    )
