"""XML that a user gives us, parsed in time and memory that its size bounds."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat


def parse_xml(content: bytes, most_parts: int) -> Element:
    """Raises ValueError. `most_parts` limits the tags and attributes. Namespace prefixes stay as they are written."""
    if content.count(b"<") + content.count(b"=") > most_parts:
        raise ValueError(f"has over {most_parts:,} tags and attributes, which is the limit")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, _refuse_doctype
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"is not valid XML: {error}. Save it again from the program that made it") from error
    return builder.close()


def _refuse_doctype(*declaration: object) -> None:
    """Entities can only be declared here, so this refuses entity bombs and references to other files."""
    raise ValueError("has a DOCTYPE, which is not read. Save it again from the program that made it")
