<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>{{ origin }}/feed.xml</id>
<title>Comfy Apps: new apps</title>
<updated>{{ updated|timestamp }}</updated>
<link rel="self" href="{{ origin }}/feed.xml"/>
<link href="{{ origin }}/?sort=new"/>
{% for tile in tiles %}
{% set app = tile.app %}
<entry>
  <id>urn:uuid:{{ app.id }}</id>
  <title>{{ app.name }}</title>
  <link href="{{ origin }}/apps/{{ app.slug }}"/>
  <author><name>{{ app.creator }}</name><uri>{{ origin }}/creators/{{ app.handle }}</uri></author>
  <published>{{ app.created_at|timestamp }}</published>
  <updated>{{ app.updated_at|timestamp }}</updated>
  <summary>{{ tile.summary.text }}</summary>
  {% for tag in app.tags %}<category term="{{ tag }}"/>{% endfor %}
</entry>
{% endfor %}
</feed>
