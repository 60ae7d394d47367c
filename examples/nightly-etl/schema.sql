CREATE TABLE customers (email text PRIMARY KEY, region text NOT NULL);
CREATE TABLE daily_totals (day date, region text, orders int NOT NULL, revenue numeric(14, 2) NOT NULL, PRIMARY KEY (day, region));
CREATE TABLE loaded_files (path text PRIMARY KEY, loaded_at timestamptz NOT NULL DEFAULT now());

INSERT INTO customers VALUES ('c1@example.com', 'north'), ('c2@example.com', 'south'), ('c3@example.com', 'north');
