"""What the account pages ask of the site."""

from allauth.account.adapter import get_adapter
from django import template

register = template.Library()


@register.simple_tag(takes_context=True)
def is_open_for_signup(context: template.Context) -> bool:
    return bool(get_adapter().is_open_for_signup(context["request"]))
