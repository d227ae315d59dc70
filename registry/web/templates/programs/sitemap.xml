<?xml version="1.0" encoding="utf-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
{% if first %}<url><loc>{{ origin }}/</loc></url>{% endif %}
{% for slug, updated_at in apps %}
<url><loc>{{ origin }}/apps/{{ slug }}</loc><lastmod>{{ updated_at|timestamp }}</lastmod></url>
{% endfor %}
</urlset>
