from support.exports import titled


def test_the_base_folder_is_the_variable_then_the_setting_then_the_default(home, chronicle):
    for base in (".chronicle", "chosen", "variable"):
        home.write(f"{base}/chats/chat.json", titled(base, "hello"))

    def titles(**env):
        return [conversation["title"] for conversation in home.json("list", env=env)["conversations"]]

    assert titles() == [".chronicle"]
    home.write(".chronicle_settings.json", {"custom_apps": {"mine": ["/a"]}})
    assert len(chronicle("--chats-folder", "chosen", "list").splitlines()) == 1
    assert titles(CHRONICLE_BASE_DIR="") == ["chosen"]
    assert titles(CHRONICLE_BASE_DIR="~/variable/") == ["variable"]
    assert "custom_apps" in (home.path / ".chronicle_settings.json").read_text("utf-8")


def test_a_damaged_setting_is_reported_and_not_overwritten(home):
    path = home.write(".chronicle_settings.json", '{"chats_folder": ')
    listed, chosen = home.attempt("list"), home.attempt("--chats-folder", "chosen")
    assert (listed.returncode, chosen.returncode) == (0, 1)
    assert str(path) in listed.stderr
    assert path.read_text("utf-8") == '{"chats_folder": '
