from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("submissions", "0009_keep_decisions")]
    operations = [migrations.DeleteModel("CarriedRun")]
