apiVersion: v2
name: storage
description: Storage classes for OKE, and the volume of the model cache.
version: 1.0.0
