"""The same few operations in each framework, for job.py.

Making one of these imports its framework, and calls nothing of CUDA's. A framework that finds no
GPU computes on the CPU, in silence and with the right numbers, so every result's device is
asserted. Each operation has ended when it returns, or at least has all its memory.
"""

import ctypes
import os
import sys

import numpy as np

MIB = 1 << 20


class TensorFlow:
    def __init__(self):
        import tensorflow

        self.tf = tensorflow

    def card(self):
        cards = self.tf.config.experimental.list_physical_devices("GPU")
        assert cards, "TensorFlow found no GPU"
        return cards[0]

    def on_gpu(self, operation, *arguments, **options):
        self.card()
        with self.tf.device("/GPU:0"):
            tensor = operation(*arguments, **options)
        assert "GPU" in tensor.backing_device, f"a tensor is on {tensor.backing_device}"
        return tensor

    def allow_growth(self):
        self.tf.config.experimental.set_memory_growth(self.card(), True)

    def set_limit(self, mib):
        config = self.tf.config.experimental
        limit = config.VirtualDeviceConfiguration(memory_limit=mib)
        config.set_virtual_device_configuration(self.card(), [limit])

    def set_fraction(self, fraction):
        """The first session's options hold for the whole process."""
        v1 = self.tf.compat.v1
        options = v1.GPUOptions(per_process_gpu_memory_fraction=fraction)
        self.session = v1.Session(config=v1.ConfigProto(gpu_options=options))

    def pool(self):
        from tensorflow.python.client import device_lib

        self.empty((1,))
        devices = device_lib.list_local_devices()
        return {"limit": next(d.memory_limit for d in devices if d.device_type == "GPU")}

    def empty(self, shape):
        return self.on_gpu(self.tf.raw_ops.Empty, shape=shape, dtype=self.tf.float32, init=False)

    def put(self, array):
        return self.on_gpu(self.tf.identity, array)

    def get(self, tensor):
        return tensor.numpy()

    def address(self, tensor):
        """The first field of a DLPack tensor."""
        pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
        pointer_of.argtypes = [ctypes.py_object, ctypes.c_char_p]
        pointer_of.restype = ctypes.POINTER(ctypes.c_uint64)
        capsule = self.tf.experimental.dlpack.to_dlpack(tensor)
        return pointer_of(capsule, b"dltensor")[0]

    def rfft(self, signal):
        return self.on_gpu(self.tf.signal.rfft, signal)

    def irfft(self, spectrum, length):
        return self.on_gpu(self.tf.signal.irfft, spectrum, [length])

    def max_pool(self, images):
        return self.on_gpu(self.tf.nn.max_pool2d, images, 2, 2, "VALID", data_format="NCHW")

    def conv(self, images, filters):
        filters = self.put(np.ascontiguousarray(filters.transpose(2, 3, 1, 0)))
        return self.on_gpu(self.tf.nn.conv2d, images, filters, 1, "VALID", data_format="NCHW")


class Jax:
    def __init__(self):
        import jax
        from jax._src import hardware_utils

        # JAX does not try CUDA on a machine that has none of NVIDIA's device files.
        hardware_utils._NVIDIA_GPU_DEVICES.append(os.devnull)
        self.jax = jax

    def on_gpu(self, array):
        (device,) = array.block_until_ready().devices()
        assert device.platform == "gpu", f"an array is on {device}"
        return array

    def pool(self):
        (device,) = self.put(np.ones(1, np.float32)).devices()
        figures = device.memory_stats() or {}
        return {"limit": figures.get("bytes_limit", 0), "pool": figures.get("pool_bytes", 0)}

    def empty(self, shape):
        return self.on_gpu(self.jax.numpy.zeros(shape, np.float32))

    def put(self, array):
        return self.on_gpu(self.jax.device_put(array))

    def get(self, array):
        return np.asarray(array)

    def address(self, array):
        return array.unsafe_buffer_pointer()

    def rfft(self, signal):
        return self.on_gpu(self.jax.numpy.fft.rfft(signal))

    def irfft(self, spectrum, length):
        return self.on_gpu(self.jax.numpy.fft.irfft(spectrum, length))

    def conv(self, images, filters):
        return self.on_gpu(self.jax.lax.conv(images, self.put(filters), (1, 1), "VALID"))


class OnnxRuntime:
    """Each operation is a model of one node, with a session, and so an arena, of its own."""

    def __init__(self):
        import onnx
        import onnxruntime

        self.onnx, self.ort = onnx, onnxruntime
        self.provider_options = {}
        self.sessions = {}

    def set_limit(self, mib):
        self.provider_options["gpu_mem_limit"] = mib * MIB

    def session(self, node, input_type):
        helper = self.onnx.helper
        inputs = [helper.make_tensor_value_info(name, input_type, None) for name in node.input]
        output = helper.make_tensor_value_info("y", self.onnx.TensorProto.FLOAT, None)
        model = helper.make_model(
            helper.make_graph([node], node.op_type, inputs, [output]),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
            ir_version=8,
        )
        options = self.ort.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        providers = [("CUDAExecutionProvider", self.provider_options)]
        session = self.ort.InferenceSession(model.SerializeToString(), options, providers)
        assert "CUDAExecutionProvider" in session.get_providers(), "ONNX Runtime found no GPU"
        session.disable_fallback()
        return session

    def run(self, operator, inputs, **attributes):
        names = [f"x{i}" for i in range(len(inputs))]
        if operator not in self.sessions:
            node = self.onnx.helper.make_node(operator, names, ["y"], **attributes)
            self.sessions[operator] = self.session(node, inputs[0].element_type())
        binding = self.sessions[operator].io_binding()
        for i, value in enumerate(inputs):
            binding.bind_ortvalue_input(names[i], value)
        binding.bind_output("y", "cuda")
        self.sessions[operator].run_with_iobinding(binding)
        binding.synchronize_outputs()
        return self.on_gpu(binding.get_outputs()[0])

    def on_gpu(self, value):
        assert value.device_name() == "cuda", f"a value is on {value.device_name()}"
        return value

    def pool(self):
        """An arena grows from nothing, and tells no figures."""
        self.empty((1,))
        return {}

    def empty(self, shape):
        """A fill with ones is a kernel, which writes nothing here."""
        one = self.onnx.numpy_helper.from_array(np.ones(1, np.float32))
        sizes = self.ort.OrtValue.ortvalue_from_numpy(np.array(shape, np.int64))
        return self.run("ConstantOfShape", [sizes], value=one)

    def put(self, array):
        return self.on_gpu(self.ort.OrtValue.ortvalue_from_numpy(array, "cuda", 0))

    def get(self, value):
        """The only values of three axes are spectra, whose last holds a number's two parts."""
        array = value.numpy()
        return array.view(np.complex64)[..., 0] if array.ndim == 3 else array

    def address(self, value):
        return value.data_ptr()

    def rfft(self, signal):
        return self.run("Rfft", [signal], domain="com.microsoft", signal_ndim=1)

    def conv(self, images, filters):
        return self.run("Conv", [images, self.put(filters)])


class PyTorch:
    """A neighbour in the same process. TORCH_PACKAGES may name another environment's packages."""

    def __init__(self):
        if os.environ.get("TORCH_PACKAGES"):
            sys.path.append(os.environ["TORCH_PACKAGES"])
        import torch

        self.torch = torch

    def pool(self):
        return {"pool": self.torch.cuda.memory_reserved()}

    def empty(self, shape):
        return self.torch.empty(shape, device="cuda")

    def put(self, array):
        return self.torch.from_numpy(array).cuda()

    def get(self, tensor):
        return tensor.cpu().numpy()

    def address(self, tensor):
        return tensor.data_ptr()

    def rfft(self, signal):
        return self.torch.fft.rfft(signal)


FRAMEWORKS = {"tf": TensorFlow, "jax": Jax, "ort": OnnxRuntime, "torch": PyTorch}
