"""`hubless predict`."""

from .labelling import predict

command = predict
