"""Run by registry.storage.database.migrate, which supplies the connection and its transaction."""

from alembic import context

from registry.storage.database.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()
