"""OpenVINO in static int8, with the bare tokenizer."""

import os
import threading
from typing import Any

from benchmarks.cache import converted_folder
from benchmarks.engines import Runner, Setting
from benchmarks.engines.readers import reader
from benchmarks.workloads import Workload


def load(workload: Workload, setting: Setting) -> Runner:
    os.environ["CI"] = "true"  # with which it reports no usage
    import openvino

    streams, own = setting.parallel_batches, threading.local()
    mode = "THROUGHPUT" if streams > 1 else "LATENCY"
    model = openvino.Core().compile_model(
        converted_folder(workload, "openvino") / "model.xml",
        "CPU",
        {
            "PERFORMANCE_HINT": mode,
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": setting.threads,
        },
    )

    def infer(batch: dict[str, Any]) -> Any:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        if streams == 1:
            return own.request.infer(batch, share_inputs=True)[0]
        own.request.start_async(batch, share_inputs=True)
        own.request.wait()
        return own.request.get_output_tensor(0).data.copy()

    run = reader(workload, "openvino", setting, infer)
    return Runner(run, f"batch {setting.batch_size}, {mode.lower()}")
