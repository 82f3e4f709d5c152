apiVersion: v2
name: model-cache
description: The volume claim of a model cache, and the token with which to fill it.
version: 1.0.0
