import { useEffect, useState } from 'react';
import { Icon, IconButton } from '../../shared/icon';
import { useRead } from '../../shared/use-read';
import type { Editing } from './editing';
import { FileButton } from '../../shared/file-button';

const LONGEST_SIDE = 1600;

/** A camera's file is several megabytes, which is slow on a poor connection, and says where it was taken. */
async function shrink(file: File): Promise<Blob> {
  const image = await createImageBitmap(file).catch(() => {
    throw new Error(`“${file.name}” is not a picture that this browser can read.`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const context = canvas.getContext('2d') as OffscreenCanvasRenderingContext2D;
  context.fillStyle = 'white';
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: 'image/jpeg', quality: 0.85 });
}

function useObjectUrl(blob: Blob | undefined): string | undefined {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    if (!blob) return;
    // Whatever type its sender claimed, it must not open as a page of this origin.
    const url = URL.createObjectURL(new Blob([blob], { type: 'image/jpeg' }));
    setUrl(url);
    return () => URL.revokeObjectURL(url);
  }, [blob]);
  return url;
}

function Photo({ items, item, name, label }: Editing & { name: string; label: string }) {
  const { _id, _version: version } = item;
  const url = useObjectUrl(useRead(() => items.getAttachment(_id, name, { version }), [items, _id, name]));
  return (
    <li>
      {url && (
        <a href={url} target="_blank">
          <img src={url} alt={label} />
        </a>
      )}
      <IconButton
        icon="close"
        label={`Remove ${label}`}
        onClick={() => void items.removeAttachment(_id, name)}
      />
    </li>
  );
}

export function Photos(editing: Editing) {
  const { items, item } = editing;
  const [problems, setProblems] = useState<string[]>([]);
  const addOne = async (file: File) =>
    // The names sort by time, and two devices never choose the same.
    items.putAttachment(item._id, `${Date.now()}-${crypto.randomUUID()}.jpg`, await shrink(file));
  const add = async (files: File[]) => {
    setProblems([]);
    for (const file of files)
      await addOne(file).catch(({ message }: Error) => setProblems((problems) => [...problems, message]));
  };
  return (
    <section aria-label="Photos">
      <div className="row spread">
        <h2 className="eyebrow">Photos</h2>
        <FileButton accept="image/*" multiple onFiles={add}>
          <Icon name="camera" />
          Add photos
        </FileButton>
      </div>
      {problems.length > 0 && (
        <p className="notice danger" role="alert">
          {problems.join(' ')}
        </p>
      )}
      <ul className="photos">
        {Object.keys(item._attachments ?? {}).map((name, index) => (
          <Photo key={name} {...editing} name={name} label={`Photo ${index + 1}`} />
        ))}
      </ul>
    </section>
  );
}
