"""What turns an environment into verdicts, and the attempts to take its passes back."""
