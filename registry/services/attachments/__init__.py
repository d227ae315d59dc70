"""The files that belong to an app beside its bundles: its thumbnail, samples and examples.

`pipeline` uploads, serves and withdraws a file of any kind, for the app's owner and for a mirror. To add a kind, name
it in `storage.blob_uses.Kind` and subclass `pipeline.Attachment`. Quotas, `gc`, `verify`, backups and erasure go by
the table `blob_uses`, so they need no change.
"""
