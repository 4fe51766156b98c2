"""HTTPS for the phone page: browsers give motion data to secure pages only."""

import ssl
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from har_stream.errors import InputError
from har_stream.files import write_atomically

VALID_FOR = timedelta(days=397)
"""Browsers reject longer lifetimes."""


def tls_context(certificate: Path, key: Path | None = None) -> ssl.SSLContext:
    """A server context. Without `key`, the certificate's file holds the key too."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"Cannot use the certificate {certificate}: {error.strerror}. "
            "Expected a PEM certificate and its unencrypted PEM key (--cert, --key)."
        ) from error
    return context


def own_certificate(folder: Path) -> Path:
    """The file with this user's self-signed certificate and key, made when missing or about to expire.

    It is kept across runs and addresses, because a browser remembers an accepted warning by certificate.
    """
    path = folder / "phone.pem"
    now = datetime.now(UTC)
    try:
        if x509.load_pem_x509_certificate(path.read_bytes()).not_valid_after_utc > now + timedelta(days=1):
            return path
    except (FileNotFoundError, ValueError):
        pass
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "har-stream")])
    start = now - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + VALID_FOR)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(path, certificate.public_bytes(pem) + secret, mode=0o600)
    return path
