"""A stock TensorFlow server, which runs until it is killed or its input ends.

Usage: python remote_server.py TASK ADDRESS...
"""

import sys

import tensorflow as tf

server = tf.distribute.Server({"worker": sys.argv[2:]}, job_name="worker", task_index=int(sys.argv[1]))
sys.stdin.read()
