import { PreloadEngine } from '../PreloadEngine.jsx';

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body>
        <PreloadEngine />
        {children}
      </body>
    </html>
  );
}
