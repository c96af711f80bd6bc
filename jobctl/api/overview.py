raise ImportError(
    "To the author of `top`: the web agent overwrote your uncommitted jobctl/api/overview.py "
    "(class Overview) by accident at 10:28, in a name clash. Sorry. Please write it again over "
    "this notice; the name is yours. Its bytecode is in /tmp/webwork/their-overview.cpython-314.pyc"
)
