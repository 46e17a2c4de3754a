"""Files in an S3 bucket. boto3 reads the address and the keys from the usual AWS_* variables."""

from botocore.config import Config
from storages.backends.s3 import S3Storage


class Bucket(S3Storage):  # type: ignore[misc]
    # By default, a file that is read is held whole in memory.
    max_memory_size = 8 * 1024**2
    # Fail soon: a job is tried again anyway, and a request should not hang.
    client_config = Config(connect_timeout=5, read_timeout=60, retries={"max_attempts": 2})
