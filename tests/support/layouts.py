"""Puts hand-made layers on top of a build's image."""

import hashlib
import json
import subprocess


def with_layers(built, layout, *layers):
    subprocess.run(["cp", "-r", built.output / "image", layout], check=True)

    def read(descriptor):
        return json.loads((layout / "blobs/sha256" / descriptor["digest"][7:]).read_text())

    def store(content):
        digest = hashlib.sha256(content).hexdigest()
        (layout / "blobs/sha256" / digest).write_bytes(content)
        return {"digest": f"sha256:{digest}", "size": len(content)}

    index = json.loads((layout / "index.json").read_text())
    manifest = read(index["manifests"][0])
    config = read(manifest["config"])
    for layer in map(store, layers):
        manifest["layers"].append({"mediaType": "application/vnd.oci.image.layer.v1.tar", **layer})
        config["rootfs"]["diff_ids"].append(layer["digest"])
    manifest["config"] |= store(json.dumps(config).encode())
    index["manifests"][0] |= store(json.dumps(manifest).encode())
    (layout / "index.json").write_text(json.dumps(index))
    return layout
