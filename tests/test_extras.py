import json

import pytest

from covary.extras import require


def test_an_installed_module_is_returned():
    assert require("json", "plot") is json


def test_a_missing_module_is_named_with_its_install_command():
    with pytest.raises(ImportError, match=r'`absent_library`.*pip install "\.\[plot\]"'):
        require("absent_library.figure", "plot")
