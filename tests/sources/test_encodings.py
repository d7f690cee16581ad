"""Histories keep their text in every encoding that Chronicle documents."""

import gzip
import io
import json
import subprocess
import sys
import zipfile

import pytest

from chronicle import limits

QUESTIONS = {
    "utf-8": "Où est le café ? 日本語 🎉",
    "utf-8-sig": "Où est le café ? 日本語 🎉",
    "utf-16": "Où est le café ? 日本語 🎉",
    "utf-16-le": "Où est le café ? 日本語 🎉",
    "utf-16-be": "Où est le café ? 日本語 🎉",
    "utf-32": "Où est le café ? 日本語 🎉",
    "cp1252": "Zoë’s café",
    "cp1251": "Почему не работает сборка проекта?",
    "shift_jis": "ビルドが失敗するのはなぜですか。表示を確認して。",
    "euc_jp": "ビルドが失敗するのはなぜですか。",
    "gb18030": "为什么构建失败了。请检查配置文件。",
    "big5": "為什麼建置失敗了。請檢查設定檔。",
    "euc_kr": "빌드가 왜 실패하나요?",
}


def markdown(question):
    return f"## User\n\n{question}\n\n## Assistant\n\nDone.\n"


def json_lines(question):
    messages = [{"role": "user", "content": question}, {"role": "assistant", "content": "Done."}]
    return "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)


def aider(question):
    return f"# aider chat started at 2026-03-20 10:00:00\n\n#### {question}  \n\nDone.\n"


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("chat.txt", data)
    return buffer.getvalue()


def stored_texts(home):
    [conversation] = home.conversations()
    return [message["text"] for message in home.messages(conversation["id"])]


@pytest.mark.parametrize(("write", "pack"), [(markdown, bytes), (json_lines, gzip.compress), (aider, zipped)])
@pytest.mark.parametrize("codec", QUESTIONS)
def test_an_imported_file_keeps_its_text(home, chronicle, codec, write, pack):
    chronicle("import", home.write("chat.txt", pack(write(QUESTIONS[codec]).encode(codec))))
    assert stored_texts(home) == [QUESTIONS[codec], "Done."]


@pytest.mark.parametrize("codec", QUESTIONS)
def test_a_transcript_that_an_editor_saved_again_keeps_its_text(home, codec):
    path = home.claude_session("QUESTION", "Done.")
    path.write_bytes(path.read_text("utf-8").replace("QUESTION", QUESTIONS[codec]).encode(codec))
    assert stored_texts(home) == [QUESTIONS[codec], "Done."]


@pytest.mark.parametrize("start", ["", "\x1b[0m", '<meta charset="windows-1251">'])
def test_utf8_that_starts_with_a_megabyte_of_ascii_stays_utf8(home, chronicle, start):
    padding = "a b c, the quick\n" * (limits.MB // 16)
    chronicle("import", home.write("chat.md", markdown(f"{start}{padding}Où est le café ?").encode()))
    assert stored_texts(home)[0].endswith("Où est le café ?")


def test_a_stray_byte_in_a_transcript_leaves_the_other_messages_alone(home):
    path = home.claude_session("Où est le café ?", "The caf@ is shut.")
    path.write_bytes(path.read_bytes().replace(b"caf@", b"caf\xe9").replace(b"\\u00e9", "é".encode()))
    assert stored_texts(home) == ["Où est le café ?", "The café is shut."]


@pytest.mark.process
def test_syncing_a_transcript_does_not_import_chardet(home):
    home.claude_session("Où est le café ?", "Done.")
    command = [sys.executable, "-X", "importtime", "-m", "chronicle", "list", "--json"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert "Où est le café" in result.stdout
    assert "chardet" not in result.stderr
