"""Which packages each format holds, and in which folder."""

from dataclasses import dataclass

from flinkenv_core.install.distributions import SITE
from flinkenv_core.install.resolver import JARS
from flinkenv_packager.artifact import aws
from flinkenv_packager.artifact.formats import Format
from flinkenv_packager.assemble import includes, licences, tree
from flinkenv_packager.assemble.fetched import Fetched, names_of
from flinkenv_packager.assemble.includes import Included
from flinkenv_packager.assemble.parts import Part
from flinkenv_packager.locking.choose import FLINK


@dataclass(frozen=True)
class Selection:
    site: str  # The folder of the packages, with a trailing slash.
    parts: list[Part]  # The interpreter if the format has one, the packages, and the user's code.


def select(fetched: Fetched, included: Included, format_: Format) -> Selection:
    python = fetched.plan.python
    if format_.has_interpreter:
        site = tree.site_packages(python)
    else:
        site = aws.PACKAGES_FOLDER if format_ is Format.AWS else SITE
    packages = tree.packages(fetched.installed, site, with_jars=format_.has_flink_jars)
    includes.refuse_shadowing(included, packages, site)

    parts = []
    if format_.has_interpreter:
        # zoneinfo turns to the tzdata package where there is one.
        parts.append(
            tree.interpreter(python, with_time_zones="tzdata" not in fetched.lock.versions)
        )
    texts = licences.StandardTexts(fetched.lock, fetched.installed)
    shipped = shipped_names(fetched, format_)
    for part, package in zip(packages, fetched.installed, strict=True):
        if part.name in shipped:
            parts.append(
                part if part.name == JARS else licences.with_text(part, package, site, texts)
            )
    return Selection(site, [*parts, included.part(site)])


def shipped_names(fetched: Fetched, format_: Format) -> set[str]:
    if format_.has_interpreter:
        return names_of(fetched.installed)
    if format_ is Format.WHEELHOUSE:
        # pip ignores what is installed, so this holds all that the requirements lead to.
        return names_of(fetched.needed_by(fetched.requested, without=[FLINK]))
    needed = names_of(fetched.needed_by(fetched.requested, without=[FLINK, "apache-beam"]))
    not_promised = needed.difference(aws.PROMISED)
    # Where the requirements move a package of Flink's, the service's copy will not do.
    moved = names_of(fetched.needed_by([FLINK])).intersection(fetched.lock.moved)
    return not_promised | moved
