"""Starts the stock kernel, or exits with the code that says this interpreter has none."""

import sys

sys.path[:] = [entry for entry in sys.path if entry]
try:
    from ipykernel import kernelapp
except ImportError as error:
    print(error, file=sys.stderr)
    sys.exit(78)


def heed_curve_keys(app: "type[kernelapp.IPKernelApp]") -> None:
    """Before 7.3, ipykernel ignores those in its connection file."""
    import json

    with open(sys.argv[sys.argv.index("-f") + 1], "rb") as file:
        secret = json.load(file).get("curve_secretkey")
    bind = vars(app)["_bind_socket"]

    def bind_encrypted(self: object, socket: object, port: int) -> object:
        for name, value in (("curve_secretkey", secret.encode()), ("curve_server", True)):
            setattr(socket, name, value)
        return bind(self, socket, port)

    if secret:
        app._bind_socket = bind_encrypted  # type: ignore[method-assign]


if not hasattr(kernelapp.IPKernelApp, "_apply_curve_server_options"):
    heed_curve_keys(kernelapp.IPKernelApp)
kernelapp.launch_new_instance()
