"""ESPCN or FSRCNN with random weights in OpenCV's dnn module, from a frame to a 1080p frame.

It takes the steps of dnn_superres: the network enlarges luma, and chroma is resized.
"""

import sys

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper
from serve import serve

# Each layer's kernel size and filters; the last layer has scale² filters.
LAYERS = {
    "espcn": [(5, 64), (3, 32), (3, None)],
    "fsrcnn": [(5, 56), (1, 12), *[(3, 12)] * 4, (1, 56), (1, None)],
}


def build(name: str, scale: int, height: int, width: int) -> cv2.dnn.Net:
    rng, nodes, weights, channels = np.random.default_rng(0), [], [], 1

    def add(kind: str, *shapes: tuple[int, ...], **attributes: object) -> None:
        names = [f"w{len(weights) + index}" for index in range(len(shapes))]
        for label, shape in zip(names, shapes, strict=True):
            weights.append(numpy_helper.from_array(rng.normal(0, 0.1, shape).astype("f"), label))
        inputs, output = [f"x{len(nodes)}", *names], f"x{len(nodes) + 1}"
        nodes.append(helper.make_node(kind, inputs, [output], **attributes))

    for size, hidden in LAYERS[name]:
        filters, square = hidden or scale**2, [size, size]
        add(
            "Conv",
            (filters, channels, *square),
            (filters,),
            kernel_shape=square,
            pads=[size // 2] * 4,
        )
        if hidden:
            add("PRelu", (filters, 1, 1)) if name == "fsrcnn" else add("Relu")
        channels = filters
    add("DepthToSpace", blocksize=scale)
    low = helper.make_tensor_value_info("x0", TensorProto.FLOAT, [1, 1, height, width])
    high = helper.make_tensor_value_info(f"x{len(nodes)}", TensorProto.FLOAT, [1, 1, 1080, 1920])
    graph = helper.make_graph(nodes, name, [low], [high], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
    return cv2.dnn.readNetFromONNX(np.frombuffer(model.SerializeToString(), np.uint8))


def main(name: str, scale: int) -> None:
    frame = np.random.default_rng(0).integers(
        256, size=(1080 // scale, 1920 // scale, 3), dtype="B"
    )
    net = build(name, scale, *frame.shape[:2])

    def upscale() -> None:
        luma, *chroma = cv2.split(cv2.cvtColor(frame, cv2.COLOR_BGR2YCrCb).astype("f") / 255)
        net.setInput(luma[None, None])
        planes = [net.forward()[0, 0], *(cv2.resize(plane, (1920, 1080)) for plane in chroma)]
        cv2.cvtColor(cv2.convertScaleAbs(cv2.merge(planes), alpha=255), cv2.COLOR_YCrCb2BGR)

    serve(upscale)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
