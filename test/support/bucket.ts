/** The objects under a state_url, in memory, for tests in virtual time. It has S3's conditional writes. */
export function memoryBucket() {
  const objects = new Map();
  let version = 0;
  return {
    objects,
    writes: [],
    urlOf: (name) => `s3://bucket/${name}`,
    read: async (name) => objects.get(name),
    async write(name, text, etag) {
      if (objects.get(name)?.etag !== etag) return undefined;
      this.writes.push(name);
      objects.set(name, { text, etag: `${++version}` });
      return `${version}`;
    },
  };
}
