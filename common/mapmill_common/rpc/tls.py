"""Mutual TLS from one secret.

Each end derives the same certificate authority from the secret and signs a fresh leaf with it, so a
handshake succeeds exactly when both ends hold the secret. Nothing needs to be handed out or renewed.
"""

import functools
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from mapmill_common.rpc.secret import key_material

SERVER_NAME = "mapmill"
"""The name in every certificate, whatever the host is called."""

_AUTHORITY = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "mapmill authority")])
_LEAF = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, SERVER_NAME)])
_CURVE_ORDER = 0xFFFFFFFF00000000FFFFFFFFFFFFFFFFBCE6FAADA7179E84F3B9CAC2FC632551
# So wide that no clock can be wrong enough to matter.
_VALID_FROM = datetime(1970, 1, 1, tzinfo=UTC)
_VALID_UNTIL = datetime(9999, 12, 31, tzinfo=UTC)


class Pems(NamedTuple):
    authority: bytes
    certificate: bytes
    key: bytes


def write_certs(secret: str, folder: str | os.PathLike[str]) -> list[Path]:
    """Write ca.pem, client.pem and client.key, which let any gRPC client in as the secret does."""
    os.makedirs(folder, mode=0o700, exist_ok=True)
    paths = [Path(folder, name) for name in ("ca.pem", "client.pem", "client.key")]
    for path, pem in zip(paths, make_pems(secret), strict=True):
        path.unlink(missing_ok=True)  # an old file would keep its mode
        path.touch(mode=0o600, exist_ok=False)
        path.write_bytes(pem)
    return paths


def make_pems(secret: str) -> Pems:
    signer = _authority_key(key_material(secret))
    key = ec.generate_private_key(ec.SECP256R1())
    authority = _draft(_AUTHORITY, signer).add_extension(x509.BasicConstraints(True, 0), critical=True)
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    leaf = (
        _draft(_LEAF, key)
        .add_extension(x509.BasicConstraints(False, None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(SERVER_NAME)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
    )
    pem = serialization.Encoding.PEM
    return Pems(
        authority.sign(signer, hashes.SHA256()).public_bytes(pem),
        leaf.sign(signer, hashes.SHA256()).public_bytes(pem),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )


@functools.lru_cache(maxsize=8)
def _authority_key(material: bytes) -> ec.EllipticCurvePrivateKey:
    seed = Scrypt(salt=b"mapmill authority 1", length=48, n=1 << 14, r=8, p=1).derive(material)
    return ec.derive_private_key(int.from_bytes(seed) % (_CURVE_ORDER - 1) + 1, ec.SECP256R1())


def _draft(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer_name=_AUTHORITY,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=_VALID_FROM,
        not_valid_after=_VALID_UNTIL,
    )
