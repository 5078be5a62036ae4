"""Reading a context so that what fails does not hide what does not."""

from dataclasses import replace

from lbctl.cli.app import App
from lbctl.cli.contexts import Context
from lbctl.core.comparison import Stock
from lbctl.core.errors import LbctlError
from lbctl.core.model import Balancer, BalancerRef
from lbctl.engine.site import Selection
from lbctl.polling import together


async def read_what_answers(app: App, context: Context, select: Selection = list) -> Stock:
    stock = Stock()

    async def read(ref: BalancerRef) -> Balancer | None:
        try:
            return await app.site(context).read_fresh(ref)
        except LbctlError as error:
            stock.unread[ref.id] = _about(ref.name, error)
            return None

    try:
        fleet = await app.observe(context, lambda _: ())
        balancers = await together(map(read, dict.fromkeys(select(fleet.listed))))
        bindings = app.remember(app.site(context))
        stock.fleet = replace(fleet, balancers=list(filter(None, balancers)), bindings=bindings)
    except LbctlError as error:
        stock.failure = _about(f"the context {context.name}", error)
    return stock


def _about(subject: str, error: LbctlError) -> LbctlError:
    return type(error)(f"Cannot read {subject}: {error.message}", error.fix)
