"""Agents in live terminals, which a person can watch and type in, and which outlive the bot."""
