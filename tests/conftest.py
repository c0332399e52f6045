from tests.comparing import allow_torchvision

allow_torchvision()  # transformers imports it wherever it is installed.
