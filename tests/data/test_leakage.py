from doctta_platform import Workspace
from doctta_platform.data.leakage import also_in
from doctta_platform.store.tenant import Tenant
from support.formats import Page, doctr


def test_a_page_overlaps_the_document_that_holds_it_but_a_common_page_joins_no_two(write, tmp_path):
    def add(name, **documents):
        files = []
        for title, words in documents.items():
            pages = [doctr(Page(words={one: (9, 9, 90, 30)}))["pages"][0] for one in words.split()]
            files.append(write(f"{name}/{title}.json", {"pages": pages}))
        Workspace(tmp_path / "store").add_data(name, files)
        return tenant.datasets.existing(name)

    tenant = Tenant.open(str(tmp_path / "store"), "default")
    taught = add("taught", page="reviewed", long="order terms")
    offered = add("offered", holds="cover reviewed", part="order", other="bill terms")
    keys = also_in([tenant.shard_sets.write("learnt", taught.documents())], offered)
    assert {one.id for one in offered.entries if one.text_key in keys} == {"holds", "part"}
