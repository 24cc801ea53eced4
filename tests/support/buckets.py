"""The sandbox's S3 server, as its owner sees it: through curl, which shares no code with the collection or rclone."""

import json
import re


class Store:
    def __init__(self, shell):
        self._shell = shell
        self.key, self.secret = (shell.environment[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))

    def request(self, method, path, body=None):
        signing = ("--aws-sigv4", "aws:amz:us-east-1:s3", "--user", f"{self.key}:{self.secret}")
        content = ("-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", *(("--data-binary", body) if body else ()))
        url = f"{self._shell.environment['AWS_ENDPOINT_URL']}/{path}"
        return self._shell.run("curl", "--silent", "--fail-with-body", "--request", method, *signing, *content, url)

    def make(self, bucket, files=(), public=False):
        self.request("PUT", bucket)
        for name, text in dict(files).items():
            self.request("PUT", f"{bucket}/{name}", text)
        if public:
            resources = [f"arn:aws:s3:::{bucket}{objects}" for objects in ("", "/*")]
            rule = {
                "Effect": "Allow",
                "Principal": "*",
                "Action": ["s3:GetObject", "s3:ListBucket"],
                "Resource": resources,
            }
            self.request("PUT", f"{bucket}?policy=", json.dumps({"Version": "2012-10-17", "Statement": [rule]}))

    def buckets(self):
        return re.findall("<Name>(.*?)</Name>", self.request("GET", ""))

    def names(self, bucket):
        return re.findall("<Key>(.*?)</Key>", self.request("GET", bucket))

    def read(self, path):
        return self.request("GET", path)
