"""The index follows the folder, survives a restart and passes over what it cannot read."""

import pytest

from harness import wait_until

from .hotel import Hotel
from .pdfs import pdf

FILES = {"sea.md": "# Sand\n\nThe beach is private.\n", "travel.pdf": pdf("The train leaves at noon.")}
SAND, TRAIN = [("sea.md", "Sand")], [("travel.pdf", 1)]
UNREADABLE = {
    "cut.pdf": (pdf("Lost words")[:200], "damaged"),
    "scan.pdf": (pdf(""), "scan"),
    "old.txt": ("Café crème".encode("cp1252"), "UTF-8"),
    "word.docx": (b"PK\x03\x04", "save it as PDF"),
}
MIXED = FILES | {name: content for name, (content, _) in UNREADABLE.items()}


def test_changed_added_and_removed_files_are_picked_up(launch, model):
    hotel = Hotel(launch, FILES | {"kept.md": "Bicycles are lent."}, model.env).start()
    assert (hotel.search("beach"), hotel.search("train")) == (SAND, TRAIN)

    (hotel.folder / "travel.pdf").unlink()
    hotel.write("sea.md", "# Rocks\n\nThe cove is private.\n")
    hotel.write("new/gym.md", "# Gym\n\nDumbbells are upstairs.\n")
    hotel.wait_to_find("dumbbells", [("new/gym.md", "Gym")])
    hotel.wait_to_find("cove", [("sea.md", "Rocks")])
    assert hotel.search("beach train") == []
    assert hotel.search("bicycles") == [("kept.md", None)]
    wait_until(
        lambda: hotel.search("gym") and "Gym" in model.requests[-1].tools["search_documents"]["description"],
        "the tool's topics to follow",
    )


def test_an_unreadable_file_is_skipped_until_it_is_mended(launch, model):
    hotel = Hotel(launch, MIXED, model.env).start()
    assert hotel.search("beach") == SAND
    assert [name for name in UNREADABLE if name not in hotel.process.log] == []
    hotel.write("old.txt", "Café crème")
    hotel.wait_to_find("café", [("old.txt", None)])


def test_check_names_each_unreadable_file_with_its_cause(launch):
    done = Hotel(launch, MIXED, {"LLM_MODEL": "offline"}, "check").process.run()
    assert done.returncode == 1
    assert "2 files, 2 passages" in done.stdout
    for name, (_, cause) in UNREADABLE.items():
        [line] = [line for line in done.stdout.splitlines() if name in line]
        assert cause in line.partition("skipped")[2]


def test_check_passes_a_readable_folder_and_names_a_missing_one(launch):
    assert Hotel(launch, FILES, {"LLM_MODEL": "offline"}, "check").process.run().returncode == 0
    hotel = Hotel(launch, {}, {"LLM_MODEL": "offline"}, "check")
    hotel.folder.rmdir()
    done = hotel.process.run()
    assert done.returncode != 0
    assert "there is no folder handbook" in done.stdout + done.stderr


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_restart_reads_and_embeds_only_what_changed(launch, model, embeddings, request, store):
    database = {"DATABASE_URL": request.getfixturevalue("postgres_url")} if store == "postgres" else {}
    hotel = Hotel(launch, FILES, model.env | embeddings.env() | database).start()
    hotel.wait_to_find("seaside", SAND)
    hotel.wait_to_find("railway", TRAIN)
    hotel.process.stop()

    embeddings.asked.clear()
    hotel.write("sea.md", FILES["sea.md"])
    hotel.write("bar.md", "# Bar\n\nA peanut is free.\n")
    hotel.start()
    assert (hotel.search("seaside"), hotel.search("railway")) == (SAND, TRAIN)
    hotel.wait_to_find("groundnut", [("bar.md", "Bar")])
    assert hotel.files_read() == [2, 1]
    assert set(embeddings.asked) == {"seaside", "railway", "groundnut", "Bar\nA peanut is free."}


def test_another_embedding_model_embeds_again(launch, model, embeddings):
    hotel = Hotel(launch, FILES, model.env | embeddings.env()).start()
    hotel.wait_to_find("seaside", SAND)
    hotel.process.restart(embeddings.env("reversed")).wait_ready()
    hotel.wait_to_find("seaside", SAND)


def test_keywords_work_while_the_embedding_endpoint_fails(launch, model, embeddings):
    embeddings.status = 400
    assert Hotel(launch, FILES, model.env | embeddings.env()).start().search("beach") == SAND


def test_a_file_that_cannot_be_embedded_does_not_hold_back_the_others(launch, model, embeddings):
    embeddings.refuses = lambda texts: any("Gibberish" in text for text in texts)
    hotel = Hotel(launch, FILES | {"a.md": "Gibberish"}, model.env | embeddings.env()).start()
    hotel.wait_to_find("seaside", SAND)
